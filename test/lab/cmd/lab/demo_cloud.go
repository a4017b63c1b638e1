//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const cloudNextSteps = `  %[1]s run -- kubectl --kubeconfig %[2]s describe service web
  %[1]s run -- kubectl get cloudaccounts
  tail %[3]s
`

const webServer = `mkdir /www && echo "Hello from pod $(hostname), through a load balancer." >/www/index.html && exec httpd -f -p 8080 -h /www`

// showBalancers calls the tenant's API server and a Service through their balancers, and returns what they said.
func (d demo) showBalancers(ctx context.Context) (string, error) {
	server, err := d.kubectl(ctx, []string{"config", "view", "--minify", "--output=jsonpath={.clusters[0].cluster.server}"})
	if err != nil {
		return "", err
	}
	nodes, err := d.kubectl(ctx, []string{"get", "nodes", "--label-columns=topology.kubernetes.io/zone,node.kubernetes.io/instance-type"})
	if err != nil {
		return "", err
	}
	var url, page string
	if err := d.steps.Step("Giving a Service a load balancer", func() (err error) { url, err = d.expose(ctx); return err }); err != nil {
		return "", err
	}
	if err := d.steps.Step("Fetching "+url, func() (err error) { page, err = d.awaitPage(ctx, url); return err }); err != nil {
		return "", err
	}
	return fmt.Sprintf("\nkubectl reaches the API server through its load balancer, %s:\n%s\nThe Service \"web\" answers at %s:\n%s",
		server, nodes, url, page), nil
}

// expose runs a web server behind a Service of type LoadBalancer, and returns its URL.
func (d demo) expose(ctx context.Context) (string, error) {
	address, err := d.kubectl(ctx, [][]string{
		{"delete", "service/web", "pod/web", "--ignore-not-found", "--now", "--timeout=2m"},
		{"run", "web", "--image=lab.test/busybox:latest", "--", "sh", "-c", webServer},
		{"expose", "pod/web", "--type=LoadBalancer", "--port=80", "--target-port=8080"},
		{"wait", "pod/web", "--for=condition=Ready", "--timeout=2m"},
		{"wait", "service/web", "--for=jsonpath={.status.loadBalancer.ingress[0].ip}", "--timeout=2m"},
		{"get", "service/web", "--output=jsonpath={.status.loadBalancer.ingress[0].ip}"},
	}...)
	if err != nil {
		events, _ := d.kubectl(ctx, []string{"events", "--types=Warning"})
		return "", fmt.Errorf("%w\n%s", err, strings.TrimSpace(events))
	}
	return "http://" + net.JoinHostPort(address, "80"), nil
}

// awaitPage tries until the balancer's health checks have passed.
func (d demo) awaitPage(ctx context.Context, url string) (page string, err error) {
	client := &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DialContext: d.lab.Dial, DisableKeepAlives: true}}
	gaveUp := wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) {
		page, err = fetch(ctx, client, url)
		return err == nil, nil
	})
	return page, errors.Join(gaveUp, err)
}

func fetch(ctx context.Context, client *http.Client, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("the answer was %s", response.Status)
	}
	page, err := io.ReadAll(response.Body)
	return string(page), err
}
