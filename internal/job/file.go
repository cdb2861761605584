package job

type file struct{}
