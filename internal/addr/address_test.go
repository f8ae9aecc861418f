package addr

import "testing"

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"": Default, "9": "127.0.0.1:9", ":9": "127.0.0.1:9", "udp://[::1]:9": "[::1]:9", "0.0.0.0:9": "0.0.0.0:9",
		"raw:9": "raw:127.0.0.1:9", "raw://localhost:9": "raw:localhost:9", "shm:a": "shm:/dev/shm/a", "shm:///run/a": "shm:/run/a",
		"localhost": "", "tcp://localhost:9": "", ":65536": "", "shm:": "",
	} {
		if got, err := Parse(text); (err != nil) != (want == "") || err == nil && got.String() != want {
			t.Errorf("%q: got %v, %v; want %q", text, got, err, want)
		}
	}
}
