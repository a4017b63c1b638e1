package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
)

// baseModule is the operator, which every other module is installed beside.
const baseModule = "kubenest"

var moduleNames = []string{baseModule, chart.ClusterLink.Name(), chart.ClusterTree.Name(), chart.Scheduler.Name(), chart.CoreDNS.Name(), "all"}

func addModuleFlag(cmd *cobra.Command, names *[]string) {
	cmd.Flags().StringSliceVarP(names, "module", "m", nil, "Module: "+strings.Join(moduleNames, ", ")+"; may be repeated. As in Kosmos, all means clusterlink and clustertree.")
	completeWith(cmd, "module", moduleNames...)
}

// parseModules also tells whether Kubenest itself is meant, as it is when nothing is named.
func parseModules(names []string) (modules []chart.Module, base bool, err error) {
	for _, name := range names {
		known := slices.IndexFunc(chart.AllModules(), func(m chart.Module) bool { return strings.EqualFold(strings.TrimSpace(name), m.Name()) })
		switch word := strings.ToLower(strings.TrimSpace(name)); {
		case known >= 0:
			modules = append(modules, chart.AllModules()[known])
		case word == baseModule:
			base = true
		case word == "all":
			modules = append(modules, chart.ClusterLink, chart.ClusterTree)
		default:
			return nil, false, usagef("unknown --module %q; the modules are %s", name, strings.Join(moduleNames, ", "))
		}
	}
	slices.Sort(modules)
	return slices.Compact(modules), base || len(modules) == 0, nil
}

func parseSettings(texts []string) ([]chart.Setting, error) {
	var settings []chart.Setting
	for _, text := range texts {
		setting, err := chart.ParseSetting(text)
		if err != nil {
			return nil, usagef("--set: %v", err)
		}
		settings = append(settings, setting)
	}
	return settings, nil
}

const (
	forProxy  = "is not needed: the link's agents read only their own cluster; leave it out"
	forOwnKey = "would put a private key on the command line; put the pair in a TLS Secret, and name that with --set clusterTree.servingSecret=NAME"
)

// kosmosInstallFlags are those of Kosmos's install that have no meaning here, and why.
var kosmosInstallFlags = map[string]string{
	"use-proxy":   forProxy,
	"cert-encode": forOwnKey, "key-encode": forOwnKey,
	"inner-kubeconfig": "is not needed: the modules reach the host with service accounts of their own; leave it out",
}

func addKosmosInstallFlags(flags *pflag.FlagSet) {
	for name := range kosmosInstallFlags {
		flags.String(name, "", "")
		flags.Lookup(name).Hidden = true
	}
}

func refuseFlags(flags *pflag.FlagSet, reasons map[string]string) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		if why, refused := reasons[flag.Name]; refused && err == nil {
			err = usagef("--%s %s", flag.Name, why)
		}
	})
	return err
}
