package job

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"lakehouse.example/ingest/internal/spec"
)

// How long Python may take without getting further.
const (
	functionTimeout = time.Minute
	sinkTimeout     = 10 * time.Minute
)

var (
	functionName = regexp.MustCompile(`^[A-Za-z_]\w{0,63}$`)
	pythonName   = regexp.MustCompile(`^(.+\.py|[\pL_][\pL\pN_.]*):([\pL_][\pL\pN_]*)$`)
)

// completeCode checks the functions, and finds the files of Python.
func (d *decoder) completeCode(job *Job) {
	job.Python = cmp.Or(job.Python, "python3")
	if strings.Contains(job.Python, "/") {
		job.Python = d.localPath("python", job.Python)
	}
	taken := map[string]string{}
	for _, name := range namesIn(d, "functions", job.Functions) {
		key := "functions." + name
		if other, isDoubled := taken[strings.ToLower(name)]; isDoubled {
			d.report(key, "the functions %s and %s are one to a query, which ignores letter case; rename one", other,
				name)
		}
		taken[strings.ToLower(name)] = name
		if !functionName.MatchString(name) && isValidName(name) {
			d.report(key, "a query could not call %q; name it with letters, digits and _, beginning with a letter",
				name)
		}
		d.completeFunction(key, job.Functions[name])
	}
	for _, output := range job.Outputs {
		if sink := &output.Sink; sink.Type == "python" && sink.Function != "" {
			sink.PythonName = d.findPython(output.KeyOf("sink.function"), sink.Function)
			sink.Timeout = cmp.Or(sink.Timeout, sinkTimeout)
		}
	}
	for _, view := range job.Views {
		d.require("views."+view.Name+".process", "function", "key")
	}
}

func (d *decoder) completeFunction(key string, f *spec.Function) {
	switch isSQL, isPython := d.has(key+".sql"), d.has(key+".python"); {
	case isSQL == isPython:
		d.report(key, "%s needs one of sql and python", key)
	case isPython:
		d.require(key, "returns")
		f.Name, f.Timeout = d.findPython(key+".python", f.Python), cmp.Or(f.Timeout, functionTimeout)
	default:
		for _, name := range []string{"vectorized", "deterministic", "timeout"} {
			if d.has(key + "." + name) {
				d.report(key+"."+name, "%s is for a function in Python; remove it", name)
			}
		}
	}
}

func (d *decoder) findPython(key, text string) spec.PythonName {
	parts := pythonName.FindStringSubmatch(strings.TrimSpace(text))
	switch {
	case parts == nil:
		d.report(key, `%s is a file or a module, a colon and a function's name, as in "agents.py:device"`, key)
		return spec.PythonName{}
	case strings.HasSuffix(parts[1], ".py"):
		return spec.PythonName{Module: d.localPath(key, parts[1]), Function: parts[2]}
	default:
		return spec.PythonName{Module: parts[1], Function: parts[2]}
	}
}

// FunctionNames returns the names of the job's functions, sorted.
func (j *Job) FunctionNames() []string { return slices.Sorted(maps.Keys(j.Functions)) }

var codeKeys = map[string]string{
	"functions": "The job's own scalar functions, by name, in SQL or in Python.",
	"python":    "The interpreter for Python functions and sinks, which needs pyarrow. The default is python3.",
	"tests":     "Input and the rows that it must give, for ingest test.",

	"params":          "The function's parameters and their types, as in: gross DECIMAL(12,2), rate DOUBLE.",
	"returns":         "The type of the function's result.",
	"sql":             "An expression over the parameters.",
	"Function.python": "A file or a module, a colon and a function's name, as in agents.py:device.",
	"vectorized":      "Whether the function takes and returns pyarrow arrays, in place of one row's values.",
	"deterministic":   "Whether the function may be called again for a row, which lets it be the key of a join.",
	"timeout": "How long Python may take without getting further. The default is 1 minute for a function, and " +
		"10 for a sink.",

	"function": "For python, a file or a module, a colon and a function's name. For go, a name that the " +
		"program adds.",
	"options":     "Settings that the program's own code is given.",
	"process":     "A processor that a Go program adds, through which the view's rows pass.",
	"Process.key": "The columns for each value of which the processor keeps a state and timers.",
}
