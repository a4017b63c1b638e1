package cli

import (
	"slices"

	"github.com/spf13/cobra"
)

// topics order the root's help and the reference.
var topics = []struct {
	title    string
	commands []string
}{
	{"Setting up", []string{"install", "uninstall", "image", "join", "unjoin", "node", "token"}},
	{"Running clusters", []string{"create", "scale", "delete", "claim", "sleep", "wake", "upgrade", "roll", "migrate", "certs", "backup", "restore"}},
	{"Looking", []string{"status", "describe", "get", "logs", "doctor", "support-bundle"}},
	{"Across clusters", []string{"export", "import", "analysis", "check"}},
	{"About kosmosctl", []string{"version", "completion"}},
}

func sortIntoTopics(root *cobra.Command) {
	for _, topic := range topics {
		root.AddGroup(&cobra.Group{ID: topic.title, Title: topic.title + ":"})
		for _, cmd := range root.Commands() {
			if slices.Contains(topic.commands, cmd.Name()) {
				cmd.GroupID = topic.title
			}
		}
	}
	root.SetHelpCommandGroupID(topics[len(topics)-1].title)
}
