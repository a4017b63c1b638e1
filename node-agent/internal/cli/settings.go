package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-viper/mapstructure/v2"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/yamlfile"
	"github.com/kubenest-io/kubenest/node-agent/internal/admin"
	"github.com/kubenest-io/kubenest/node-agent/internal/install"
	"github.com/kubenest-io/kubenest/node-agent/internal/machine"
)

const defaultConfig = "/etc/kubenest/node-agent.yaml"

// settings have the same names as flags, as keys of the file and, after NODE_AGENT_, as variables.
type settings struct {
	Addr        string `json:"addr"`
	KubeletUnit string `json:"kubelet-unit"`
	CNIConfDir  string `json:"cni-conf-dir"`
	CNIBinDir   string `json:"cni-bin-dir"`
	AdminAccess bool   `json:"admin-access"`

	// overrides are the flags that give another process these settings, whatever its environment.
	overrides []string
}

var (
	settingKeys = []string{"addr", "kubelet-unit", "cni-conf-dir", "cni-bin-dir", "admin-access"}
	unitName    = regexp.MustCompile(`^[\w:.@-]+\.service$`)
)

func addSettingFlags(flags *pflag.FlagSet) {
	flags.String("config", defaultConfig, "YAML file of settings, which flags and NODE_AGENT_* variables override")
	flags.StringP("addr", "a", ":"+strconv.Itoa(agentapi.DefaultPort), "address to listen on")
	flags.String("kubelet-unit", "kubelet.service", "systemd service that runs the kubelet")
	flags.String("cni-conf-dir", "/etc/cni/net.d", "directory of CNI networks, if the container runtime does not tell")
	flags.String("cni-bin-dir", "/opt/cni/bin", "directory of CNI plugins, if the container runtime does not tell")
	flags.Bool("admin-access", false, "let people whom the host authorises run commands, upload files, check ports and read logs")
}

func variableOf(key string) string {
	return "NODE_AGENT_" + strings.ToUpper(strings.ReplaceAll(key, "-", "_"))
}

// inheritFlags parses args, but for the settings that a flag or a variable has given already.
func inheritFlags(flags *pflag.FlagSet, args []string) error {
	given := map[string]bool{}
	flags.Visit(func(flag *pflag.Flag) { given[flag.Name] = true })
	return flags.ParseAll(args, func(flag *pflag.Flag, value string) error {
		if given[flag.Name] || slices.Contains(settingKeys, flag.Name) && os.Getenv(variableOf(flag.Name)) != "" {
			return nil
		}
		return flags.Set(flag.Name, value)
	})
}

func loadSettings(flags *pflag.FlagSet) (settings, error) {
	var loaded settings
	path, err := filepath.Abs(flags.Lookup("config").Value.String())
	if err != nil {
		return loaded, err
	}
	source := viper.New()
	lines, err := readFile(source, path)
	if err != nil && (flags.Changed("config") || !errors.Is(err, fs.ErrNotExist)) {
		return loaded, fmt.Errorf("read %s: %w", path, err)
	}
	if flags.Changed("config") {
		loaded.overrides = []string{"--config=" + path}
	}
	for _, key := range settingKeys {
		variable := variableOf(key)
		if err := errors.Join(source.BindPFlag(key, flags.Lookup(key)), source.BindEnv(key, variable)); err != nil {
			return loaded, err
		}
		if flags.Changed(key) || os.Getenv(variable) != "" {
			loaded.overrides = append(loaded.overrides, "--"+key+"="+source.GetString(key))
			lines.Forget(key)
		}
	}
	if err := source.Unmarshal(&loaded, func(decoder *mapstructure.DecoderConfig) { decoder.TagName = "json" }); err != nil {
		return loaded, fmt.Errorf("read %s: %w", path, err)
	}
	return loaded, lines.Locate(loaded.check())
}

func readFile(source *viper.Viper, path string) (yamlfile.Lines, error) {
	content, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	}
	document, lines, err := yamlfile.Conform[settings](content)
	if err != nil {
		return nil, err
	}
	source.SetConfigType("json")
	return lines, source.ReadConfig(bytes.NewReader(document))
}

func (s settings) check() error {
	_, port, _ := net.SplitHostPort(s.Addr)
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return fmt.Errorf("addr: %q is not a host and a port, such as :%d", s.Addr, agentapi.DefaultPort)
	}
	if !unitName.MatchString(s.KubeletUnit) {
		return fmt.Errorf("kubelet-unit: %q is not the name of a systemd service, such as kubelet.service", s.KubeletUnit)
	}
	if !filepath.IsAbs(s.CNIConfDir) {
		return fmt.Errorf("cni-conf-dir: %q is not an absolute path", s.CNIConfDir)
	}
	if !filepath.IsAbs(s.CNIBinDir) {
		return fmt.Errorf("cni-bin-dir: %q is not an absolute path", s.CNIBinDir)
	}
	return nil
}

func (s settings) admin() admin.Service {
	return admin.Service{Units: map[agentapi.LogSource][]string{
		agentapi.KubeletLog: {s.KubeletUnit},
		agentapi.RuntimeLog: {"containerd.service", "crio.service"},
		agentapi.AgentLog:   {install.Unit},
	}}
}

func (s settings) machine() *machine.Machine {
	return &machine.Machine{KubeletUnit: s.KubeletUnit, CNIConfDir: s.CNIConfDir, CNIBinDir: s.CNIBinDir}
}
