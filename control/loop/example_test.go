package loop_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"time"

	"github.com/mflq/mflq/control"
	"github.com/mflq/mflq/control/loop"
	"github.com/mflq/mflq/control/wire"
)

func Example() {
	policy, err := control.LoadPolicy("../testdata/cart.json")
	if err != nil {
		log.Fatal(err)
	}
	server, err := loop.New(policy, loop.Config{Listen: ":0", Ticks: 1, Timeout: time.Minute, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		log.Fatal(err)
	}
	ended := make(chan error)
	go func() { ended <- server.Run(context.Background()) }()

	client, err := wire.Dial(server.Address(), 2)
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	reply, err := client.Step(wire.Request{X: []float64{1, 0, 2, 0, -3, 0}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.1f %v %v\n", reply.U, reply.Status, <-ended)
	// Output: [2.6 1.7 4.0] clamped <nil>
}
