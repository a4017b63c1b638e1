// Package deploy embeds the install manifests: the Helm chart, and the node-agents' installer.
package deploy

import "embed"

// ChartDir is the directory of Files that holds the chart.
const ChartDir = "chart"

// CRDDir is the directory of Files that holds the CRDs.
const CRDDir = ChartDir + "/files/crds"

// Files holds the chart.
//
//go:embed all:chart
var Files embed.FS

// Installer is the DaemonSet that installs and removes node-agents.
//
//go:embed installer/daemonset.yaml
var Installer []byte
