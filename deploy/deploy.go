// Package deploy embeds the Helm chart, the one source of install manifests.
package deploy

import "embed"

// ChartDir is the directory of Files that holds the chart.
const ChartDir = "chart"

// Files holds the chart.
//
//go:embed all:chart
var Files embed.FS
