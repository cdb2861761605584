package main

import "github.com/spf13/cobra"

func newRunCommand() *cobra.Command { return &cobra.Command{Use: "run JOB"} }
