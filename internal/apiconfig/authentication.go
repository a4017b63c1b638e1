package apiconfig

import (
	"encoding/json"

	"k8s.io/apiserver/pkg/apis/apiserver"
	apiserverv1beta1 "k8s.io/apiserver/pkg/apis/apiserver/v1beta1"
	"k8s.io/apiserver/pkg/apis/apiserver/validation"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// AuthenticationFile names the file that Authentication returns.
const AuthenticationFile = "authentication.json"

// Authentication returns the file for --authentication-config. ownIssuers are those of service-account tokens.
func Authentication(settings v1alpha1.Authentication, kubernetesVersion string, ownIssuers []string) ([]byte, error) {
	config := apiserverv1beta1.AuthenticationConfiguration{TypeMeta: typeMeta("AuthenticationConfiguration")}
	if len(settings.JWT) == 0 {
		return json.Marshal(config)
	}
	if err := convert(settings.JWT, &config.JWT); err != nil {
		return nil, err
	}
	for i := range config.JWT {
		config.JWT[i].Issuer.AudienceMatchPolicy = apiserverv1beta1.AudienceMatchPolicyMatchAny
	}
	var internal apiserver.AuthenticationConfiguration
	if err := apiserverv1beta1.Convert_v1beta1_AuthenticationConfiguration_To_apiserver_AuthenticationConfiguration(&config, &internal, nil); err != nil {
		return nil, err
	}
	compiler, err := compilerFor(kubernetesVersion)
	if err != nil {
		return nil, err
	}
	if err := under(root.Child("authentication"), validation.ValidateAuthenticationConfiguration(compiler, &internal, ownIssuers)); err != nil {
		return nil, err
	}
	return json.Marshal(config)
}
