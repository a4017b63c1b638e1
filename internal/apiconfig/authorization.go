package apiconfig

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/apis/apiserver"
	apiserverv1beta1 "k8s.io/apiserver/pkg/apis/apiserver/v1beta1"
	"k8s.io/apiserver/pkg/apis/apiserver/validation"
	"k8s.io/utils/ptr"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// AuthorizationFile is the one of Authorizer's files that --authorization-config names.
const AuthorizationFile = "authorization.json"

// Authorizer writes the files that set up authorization.
type Authorizer struct {
	KubernetesVersion string
	// Dir is where the files will be.
	Dir     string
	Secrets Secrets
	// OwnUsers are never put to a webhook, so that one that is down or wrong cannot stop the control plane.
	OwnUsers []string
}

// Files returns AuthorizationFile, and a kubeconfig for each webhook.
func (a Authorizer) Files(settings v1alpha1.Authorization) (Files, error) {
	node := apiserverv1beta1.AuthorizerConfiguration{Type: "Node", Name: "node"}
	rbac := apiserverv1beta1.AuthorizerConfiguration{Type: "RBAC", Name: "rbac"}
	var before, after []apiserverv1beta1.AuthorizerConfiguration
	files, names := Files{}, sets.New(node.Name, rbac.Name)
	for i, webhook := range settings.Webhooks {
		at := root.Child("authorization", "webhooks").Index(i)
		if names.Has(webhook.Name) {
			return nil, field.Duplicate(at.Child("name"), webhook.Name)
		}
		names.Insert(webhook.Name)
		config, err := a.webhook(at, webhook, files)
		if err != nil {
			return nil, err
		}
		authorizer := apiserverv1beta1.AuthorizerConfiguration{Type: string(apiserverv1beta1.TypeWebhook), Name: webhook.Name, Webhook: config}
		if webhook.Position == v1alpha1.AfterRBAC {
			after = append(after, authorizer)
		} else {
			before = append(before, authorizer)
		}
	}
	var err error
	files[AuthorizationFile], err = json.Marshal(apiserverv1beta1.AuthorizationConfiguration{
		TypeMeta:    typeMeta("AuthorizationConfiguration"),
		Authorizers: slices.Concat(slices.Insert(before, 0, node), slices.Insert(after, 0, rbac)),
	})
	return files, err
}

// webhook adds the kubeconfig to files.
func (a Authorizer) webhook(at *field.Path, webhook v1alpha1.AuthorizationWebhook, files Files) (*apiserverv1beta1.WebhookConfiguration, error) {
	config := &apiserverv1beta1.WebhookConfiguration{
		Timeout:                                  ptr.Deref(webhook.Timeout, metav1.Duration{Duration: 3 * time.Second}),
		AuthorizedTTL:                            ptr.Deref(webhook.AuthorizedTTL, metav1.Duration{Duration: 5 * time.Minute}),
		UnauthorizedTTL:                          ptr.Deref(webhook.UnauthorizedTTL, metav1.Duration{Duration: 30 * time.Second}),
		FailurePolicy:                            webhook.FailurePolicy,
		SubjectAccessReviewVersion:               "v1",
		MatchConditionSubjectAccessReviewVersion: "v1",
		// For the check only, which would look for a kubeconfig on the operator's disk.
		ConnectionInfo: apiserverv1beta1.WebhookConnectionInfo{Type: apiserverv1beta1.AuthorizationWebhookConnectionInfoTypeInCluster},
	}
	for _, condition := range webhook.MatchConditions {
		config.MatchConditions = append(config.MatchConditions, apiserverv1beta1.WebhookMatchCondition{Expression: string(condition.Expression)})
	}
	config.MatchConditions = append(config.MatchConditions, apiserverv1beta1.WebhookMatchCondition{Expression: a.notOwnRequest()})
	if err := a.check(at, config); err != nil {
		return nil, err
	}
	kubeconfig, err := a.Secrets.kubeconfig(at, webhook.Webhook)
	if err != nil {
		return nil, err
	}
	// The API server reloads only when AuthorizationFile changes, so new credentials need a new name.
	name := webhook.Name + "-" + checksum.Of(kubeconfig) + ".conf"
	files[name] = kubeconfig
	config.ConnectionInfo = apiserverv1beta1.WebhookConnectionInfo{
		Type: apiserverv1beta1.AuthorizationWebhookConnectionInfoTypeKubeConfigFile, KubeConfigFile: new(path.Join(a.Dir, name)),
	}
	return config, nil
}

func (a Authorizer) notOwnRequest() string {
	users := make([]string, len(a.OwnUsers))
	for i, user := range a.OwnUsers {
		users[i] = strconv.Quote(user)
	}
	const probe = `has(request.nonResourceAttributes) && request.nonResourceAttributes.path in ["/healthz", "/livez", "/readyz"]`
	return fmt.Sprintf("!(request.user in [%s]) && !(%s)", strings.Join(users, ", "), probe)
}

func (a Authorizer) check(at *field.Path, config *apiserverv1beta1.WebhookConfiguration) error {
	var internal apiserver.WebhookConfiguration
	if err := apiserverv1beta1.Convert_v1beta1_WebhookConfiguration_To_apiserver_WebhookConfiguration(config, &internal, nil); err != nil {
		return err
	}
	compiler, err := compilerFor(a.KubernetesVersion)
	if err != nil {
		return err
	}
	return under(at, validation.ValidateWebhookConfiguration(compiler, nil, &internal))
}
