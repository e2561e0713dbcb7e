package main

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"github.com/backtrail/backtrail/internal/cli"
)

// writeManPages writes a page for each command, from its help.
func writeManPages(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root := cli.NewRoot()
	root.DisableAutoGenTag = true
	return writeManPage(dir, root)
}

func writeManPage(dir string, cmd *cobra.Command) error {
	var page bytes.Buffer
	if err := doc.GenMan(cmd, &doc.GenManHeader{Source: "backtrail " + cli.Release, Manual: "backtrail"}, &page); err != nil {
		return err
	}
	err := writeGzip(filepath.Join(dir, strings.ReplaceAll(cmd.CommandPath(), " ", "-")+".1.gz"), page.Bytes())
	for _, child := range cmd.Commands() {
		if child.IsAvailableCommand() {
			err = errors.Join(err, writeManPage(dir, child))
		}
	}
	return err
}

func writeCompletions(dir string) error {
	root := cli.NewRoot()
	return errors.Join(
		os.MkdirAll(dir, 0o755),
		root.GenBashCompletionFileV2(filepath.Join(dir, "backtrail.bash"), true),
		root.GenZshCompletionFile(filepath.Join(dir, "_backtrail")),
		root.GenFishCompletionFile(filepath.Join(dir, "backtrail.fish"), true),
		root.GenPowerShellCompletionFileWithDesc(filepath.Join(dir, "backtrail.ps1")),
	)
}
