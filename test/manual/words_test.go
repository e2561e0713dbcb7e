package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/backtrail/backtrail/internal/cli"
	"github.com/backtrail/backtrail/internal/testbed"
)

// The commands in prose and in tables lack the files to run on, but must have the flags that they show.
func TestMentionedCommandsExist(t *testing.T) {
	mention, root, mentions := regexp.MustCompile("(?m)(?:`|^    )backtrail ([a-z][^`\n]*)"), cli.NewRoot(), 0
	root.InitDefaultCompletionCmd()
	for _, path := range pages(t) {
		for _, match := range mention.FindAllStringSubmatch(string(testbed.Read(t, path)), -1) {
			own, _, _ := strings.Cut(match[1], " -- ")
			words := strings.Fields(strings.NewReplacer("[", "", "]", "").Replace(own))
			command := root
			for len(words) > 0 && childOf(command, words[0]) != nil {
				command, words = childOf(command, words[0]), words[1:]
			}
			if mentions++; command == root {
				t.Errorf("%s: there is no `backtrail %s`", path, own)
			}
			for _, word := range words {
				name, isLong := strings.CutPrefix(word, "--")
				if name, _, _ = strings.Cut(name, "="); isLong && name != "help" && command.Flag(name) == nil {
					t.Errorf("%s: `%s` has no --%s", path, command.CommandPath(), name)
				}
			}
		}
	}
	if mentions == 0 {
		t.Error("no command is mentioned")
	}
}

func childOf(command *cobra.Command, name string) *cobra.Command {
	for _, child := range command.Commands() {
		if child.Name() == name {
			return child
		}
	}
	return nil
}

func TestLinksLeadSomewhere(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^):#\s]*)(?:#([^)]*))?\)`)
	paths, _ := filepath.Glob(testbed.Root("docs", "internals", "*.md"))
	for _, path := range pages(t) {
		paths = append(paths, path)
	}
	for _, path := range append(paths, testbed.Root("CHANGELOG.md")) {
		for _, match := range link.FindAllStringSubmatch(string(testbed.Read(t, path)), -1) {
			target := path
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			if _, err := os.Stat(target); err != nil || match[2] != "" && !slices.Contains(anchorsOf(t, target), match[2]) {
				t.Errorf("%s: %s leads nowhere", path, match[0][1:])
			}
		}
	}
}

// anchorsOf names a page's headings as GitHub does.
func anchorsOf(t *testing.T, path string) (anchors []string) {
	t.Helper()
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, match := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(string(testbed.Read(t, path)), -1) {
		anchors = append(anchors, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return anchors
}
