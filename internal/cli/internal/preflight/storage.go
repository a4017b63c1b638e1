package preflight

import (
	"context"
	"fmt"
	"strings"

	storagev1 "k8s.io/api/storage/v1"
)

const (
	defaultClassAnnotation     = "storageclass.kubernetes.io/is-default-class"
	betaDefaultClassAnnotation = "storageclass.beta.kubernetes.io/is-default-class"
)

func checkStorage(ctx context.Context, plan Plan) ([]Finding, error) {
	var classes storagev1.StorageClassList
	if err := plan.Host.List(ctx, &classes); err != nil {
		return nil, err
	}
	wanted := plan.Config.KubeInKubeConfig.EtcdStorageClass
	var names []string
	for _, class := range classes.Items {
		isDefault := class.Annotations[defaultClassAnnotation] == "true" || class.Annotations[betaDefaultClassAnnotation] == "true"
		if class.Name == wanted || wanted == "" && isDefault {
			return nil, nil
		}
		names = append(names, class.Name)
	}

	finding := Finding{Problem: "The host has no default StorageClass for etcd's volumes"}
	if wanted != "" {
		finding.Problem = fmt.Sprintf("The host has no StorageClass %q for etcd's volumes", wanted)
	}
	finding.Cure = "Set kubeInKubeConfig.etcdStorageClass in the --config file to one of: " + strings.Join(names, ", ")
	switch {
	case len(names) == 0:
		finding.Cure = "Install a storage provisioner with such a class"
	case wanted == "":
		finding.Cure += fmt.Sprintf("; or run `kubectl annotate storageclass %s %s=true --overwrite`", names[0], defaultClassAnnotation)
	}
	return []Finding{finding}, nil
}
