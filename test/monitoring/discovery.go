package monitoring

import (
	"encoding/json"
	"net"
	"net/http"
	"regexp"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var notInLabelName = regexp.MustCompile(`\W`)

type targetGroup struct {
	Targets []string          `json:"targets"`
	Labels  map[string]string `json:"labels"`
}

// discovery stands in for Prometheus's discovery of pods, which Debian's build lacks. Like that, it offers every port
// of every pod, so that the shipped relabelings must choose.
func discovery(host client.Reader, namespace string) http.HandlerFunc {
	return func(response http.ResponseWriter, request *http.Request) {
		var pods corev1.PodList
		if err := host.List(request.Context(), &pods, client.InNamespace(namespace)); err != nil {
			http.Error(response, err.Error(), http.StatusBadGateway)
			return
		}
		groups := []targetGroup{}
		for _, pod := range pods.Items {
			groups = append(groups, targetsOf(&pod)...)
		}
		response.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(response).Encode(groups) // Prometheus asks again.
	}
}

func targetsOf(pod *corev1.Pod) (groups []targetGroup) {
	const meta = "__meta_kubernetes_pod_"
	if pod.Status.PodIP == "" {
		return nil
	}
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			labels := map[string]string{meta + "name": pod.Name, meta + "phase": string(pod.Status.Phase), meta + "container_port_name": port.Name}
			for key, value := range pod.Labels {
				labels[meta+"label_"+notInLabelName.ReplaceAllString(key, "_")] = value
			}
			groups = append(groups, targetGroup{[]string{net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(int(port.ContainerPort)))}, labels})
		}
	}
	return groups
}
