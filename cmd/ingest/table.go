package main

import "github.com/spf13/cobra"

func newTableCommand() *cobra.Command { return &cobra.Command{Use: "table"} }
