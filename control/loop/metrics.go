package loop

import (
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Collector offers the loop's [Stats] to Prometheus.
func (l *Loop) Collector() prometheus.Collector { return prometheus.CollectorFunc(l.collect) }

func (l *Loop) collect(out chan<- prometheus.Metric) {
	stats := l.Stats()
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc("mflq_"+name, help, labels, nil)
	}
	count := func(desc *prometheus.Desc, value uint64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), labels...)
	}
	count(describe("ticks_total", "Outputs of the policy."), stats.Ticks)
	count(describe("clamped_ticks_total", "Outputs in which a limit was reached."), stats.Clamped)
	count(describe("skipped_ticks_total", "Deadlines lost to overruns."), stats.Skipped)
	count(describe("failsafes_total", "Times that the state went stale."), stats.Failsafes)
	count(describe("unsent_replies_total", "Replies that the system would not take."), stats.Unsent)
	count(describe("policy_swaps_total", "Policies swapped in."), uint64(stats.Swaps))
	count(describe("recorded_steps_total", "Steps written to the recording."), stats.Recorded)
	count(describe("dropped_steps_total", "Steps that the recording lost."), stats.Dropped)
	for reason, frames := range stats.Rejected {
		count(describe("rejected_frames_total", "Frames that were not used.", "reason"), frames, reason)
	}
	count(describe("lost_frames_total", "Steps of a policy with memory that had no frame."), stats.Lost)
	for status, rows := range stats.Rows {
		count(describe("rows_total", "Steps of single agents.", "status"), rows, status)
	}
	for plan, ticks := range stats.Plans {
		count(describe("planned_ticks_total", "Ticks that planned for a limit.", "outcome"), ticks, plan)
	}
	for _, f := range stats.Faults {
		count(describe("agent_faults_total", "Steps in which an agent was coasting, stray or failsafe.", "agent", "status"), f.Steps, strconv.FormatInt(f.Agent, 10), f.Status)
	}
	for _, name := range phaseNames {
		holds := 0.0
		if name == stats.Phase {
			holds = 1
		}
		out <- prometheus.MustNewConstMetric(describe("phase", "1 for the phase that holds.", "phase"), prometheus.GaugeValue, holds, name)
	}
	out <- latencyMetric(describe("lateness_seconds", "From a deadline to its tick's start."), stats.Lateness)
	out <- latencyMetric(describe("response_seconds", "From a tick's start to its reply."), stats.Response)
}

// latencyMetric uses fixed bounds, from 128 ns to about 1 s, so that scrapes can be compared.
func latencyMetric(desc *prometheus.Desc, l Latency) prometheus.Metric {
	cumulative := map[float64]uint64{}
	for ns := 128.0; ns < 2e9; ns *= 2 {
		cumulative[ns/1e9] = 0
		for _, bucket := range l.Buckets {
			if bucket.Below <= ns/1e3 {
				cumulative[ns/1e9] += bucket.Count
			}
		}
	}
	return prometheus.MustNewConstHistogram(desc, l.Count, l.Mean*float64(l.Count)/1e6, cumulative)
}

// serveMetrics answers /metrics on listener until the returned server is closed.
func (l *Loop) serveMetrics(listener net.Listener) *http.Server {
	registry := prometheus.NewRegistry()
	// The collector of Go's own statistics is left out, as it stops the world.
	registry.MustRegister(l.Collector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4, DisableCompression: true}))
	server := &http.Server{Handler: mux, ReadTimeout: 5 * time.Second, WriteTimeout: 5 * time.Second, IdleTimeout: 2 * time.Minute}
	go l.guard(func() { _ = server.Serve(listener) }) // it ends when closed
	return server
}
