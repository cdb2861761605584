package simulation

import (
	"os"
	"path/filepath"
	"syscall"
)

const stateDir = "state"

func (w *world) checkDisk() error {
	if w.isDiskFull.Load() {
		return syscall.ENOSPC
	}
	return nil
}

// troubleDisk does to state_dir one of the things that may befall a cache, or else makes room in it again.
func (w *world) troubleDisk() {
	if w.isDiskFull.Swap(false) || w.jobPath == "" {
		return
	}
	folder := filepath.Join(filepath.Dir(w.jobPath), stateDir)
	// Names are partly random, so all files are treated alike.
	files, _ := filepath.Glob(filepath.Join(folder, "*", "*"))
	switch draw, share := w.random.IntN(4), w.random.Float64(); draw {
	case 0:
		w.note("state_dir is lost")
		w.must(os.RemoveAll(folder))
	case 1:
		w.note("state_dir is full")
		w.isDiskFull.Store(true)
	default:
		w.note("state_dir is damaged")
		for _, file := range files {
			w.damage(file, share, draw == 2)
		}
	}
}

// damage alters a file at a share of its length, or cuts it off there.
func (w *world) damage(file string, share float64, cuts bool) {
	content, err := os.ReadFile(file)
	if err != nil || len(content) == 0 {
		return
	}
	at := int(share * float64(len(content)))
	if content[at]++; cuts {
		content = content[:at]
	}
	w.must(os.WriteFile(file, content, 0o600))
}
