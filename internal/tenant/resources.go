package tenant

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// checkResources finds the amounts for which the host would refuse a pod, so that the error names the user's field.
func checkResources(spec v1alpha1.VirtualClusterSpec) field.ErrorList {
	root := field.NewPath("spec")
	plane := root.Child("controlPlane")
	return slices.Concat(
		checkContainer(plane.Child("apiServer", "resources"), spec.ControlPlane.APIServer.Resources),
		checkContainer(plane.Child("controllerManager", "resources"), spec.ControlPlane.ControllerManager.Resources),
		checkContainer(plane.Child("scheduler", "resources"), spec.ControlPlane.Scheduler.Resources),
		checkContainer(root.Child("datastore", "resources"), spec.Datastore.Resources),
		checkAmounts(root.Child("promoteResources", "resources"), spec.PromoteResources.Resources, nil))
}

func checkContainer(path *field.Path, resources v1alpha1.Resources) field.ErrorList {
	return slices.Concat(
		checkKinds(path.Child("requests"), resources.Requests),
		checkKinds(path.Child("limits"), resources.Limits),
		checkAmounts(path.Child("requests"), resources.Requests, resources.Limits),
		checkAmounts(path.Child("limits"), resources.Limits, nil))
}

// checkKinds refuses extended resources, through which a pod gets the host's devices.
func checkKinds(path *field.Path, amounts corev1.ResourceList) field.ErrorList {
	plain := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage}
	var problems field.ErrorList
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		if !slices.Contains(plain, name) {
			problems = append(problems, field.NotSupported(path, name, plain))
		}
	}
	return problems
}

func checkAmounts(path *field.Path, amounts, limits corev1.ResourceList) field.ErrorList {
	var problems field.ErrorList
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		amount := amounts[name]
		if amount.Sign() < 0 {
			problems = append(problems, field.Invalid(path.Key(string(name)), amount.String(), "must not be negative"))
		} else if limit, limited := limits[name]; limited && amount.Cmp(limit) > 0 {
			problems = append(problems, field.Invalid(path.Key(string(name)), amount.String(), "must not be above the limit of "+limit.String()))
		}
	}
	return problems
}
