package simulation

import (
	"os"
	"path/filepath"
	"syscall"
)

const stateDir = "state"

func (s *scheduler) checkDisk() error {
	if s.isDiskFull.Load() {
		return syscall.ENOSPC
	}
	return nil
}

// troubleDisk does to state_dir one of the things that may befall a cache, or else makes room in it again.
func (s *scheduler) troubleDisk() {
	if s.isDiskFull.Swap(false) || s.jobPath == "" {
		return
	}
	folder := filepath.Join(filepath.Dir(s.jobPath), stateDir)
	// Names are partly random, so all files are treated alike.
	files, _ := filepath.Glob(filepath.Join(folder, "*", "*"))
	switch draw, share := s.random.IntN(4), s.random.Float64(); draw {
	case 0:
		s.note("state_dir is lost")
		s.must(os.RemoveAll(folder))
	case 1:
		s.note("state_dir is full")
		s.isDiskFull.Store(true)
	default:
		s.note("state_dir is damaged")
		for _, file := range files {
			s.damage(file, share, draw == 2)
		}
	}
}

// damage alters a file at a share of its length, or cuts it off there.
func (s *scheduler) damage(file string, share float64, cuts bool) {
	content, err := os.ReadFile(file)
	if err != nil || len(content) == 0 {
		return
	}
	at := int(share * float64(len(content)))
	content[at]++
	if cuts {
		content = content[:at]
	}
	s.must(os.WriteFile(file, content, 0o600))
}
