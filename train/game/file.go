package game

import (
	"path/filepath"
	"strings"

	"github.com/mflq/mflq/internal/document"
)

// Load reads a game from a YAML or JSON file. Its errors name the file, the
// line and the cause, and match [ErrInput].
func Load(path string) (*Game, error) { return decode(keys.Read(path)) }

// Parse is [Load] for a file's content; name stands for the file in errors.
func Parse(name string, data []byte) (*Game, error) { return decode(keys.Parse(name, data)) }

func decode(file *document.File, err error) (*Game, error) {
	if err != nil {
		return nil, err
	}
	var s Spec
	if err := keys.Decode(&s, file.Values); err != nil {
		return nil, file.Locate(err)
	}
	g, err := build(&s)
	return g, file.Locate(s.terms().Reword(err))
}

// Save writes the game to path, atomically and in numbers that read back
// exactly. The file is JSON if its name ends in .json, and otherwise YAML.
func (g *Game) Save(path string) error {
	encode := keys.YAML
	if strings.EqualFold(filepath.Ext(path), ".json") {
		encode = keys.JSON
	}
	content := encode(&g.given)
	if err := document.Readable(content); err != nil && g.Horizon() > 0 {
		return err
	}
	return document.WriteFile(path, content)
}

// Marshal returns the game as YAML.
func (g *Game) Marshal() []byte { return keys.YAML(&g.given) }
