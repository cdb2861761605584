package spec

import "time"

// Function is one entry of functions. It has either SQL or Python.
type Function struct {
	Params  string `key:"params"`
	Returns string `key:"returns"`
	SQL     string `key:"sql"`

	Python        string        `key:"python"`
	Vectorized    bool          `key:"vectorized"`
	Deterministic bool          `key:"deterministic"`
	Timeout       time.Duration `key:"timeout"`
	// Name is Python, taken apart.
	Name PythonName
}

// PythonName finds a function. Module is the absolute path of a file that ends in .py, or else a module's name.
type PythonName struct{ Module, Function string }

// Process is the process section of a view, which passes its rows through a Go program's own step.
type Process struct {
	Function string   `key:"function"`
	Key      []string `key:"key"`
}
