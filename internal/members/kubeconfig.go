package members

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubenest-io/kubenest/internal/textfile"
	"github.com/kubenest-io/kubenest/internal/yamlfile"
)

var yamlLine = regexp.MustCompile(`yaml: (line \d+):`)

// ParseKubeconfig reads one that is stored in the API. Whoever wrote it must not get to run a program here, or to have
// a file of this pod sent to a server of theirs. Errors hold none of its content.
func ParseKubeconfig(content []byte) (*rest.Config, error) {
	file, err := clientcmd.Load(content)
	if err != nil {
		return nil, notAKubeconfig(err, content)
	}
	if file.CurrentContext == "" && len(file.Contexts) == 1 {
		for name := range file.Contexts {
			file.CurrentContext = name
		}
	}
	current := file.Contexts[file.CurrentContext]
	if current == nil || file.Clusters[current.Cluster] == nil || file.AuthInfos[current.AuthInfo] == nil {
		return nil, errors.New("its current-context does not name a context with a cluster and a user")
	}
	cluster, user := file.Clusters[current.Cluster], file.AuthInfos[current.AuthInfo]
	for _, refusal := range []struct {
		applies bool
		why     string
	}{
		{user.Exec != nil || user.AuthProvider != nil, "gets credentials from a program"},
		{user.TokenFile+user.ClientCertificate+user.ClientKey+cluster.CertificateAuthority != "", "names a file; embed that with `kubectl config view --flatten`"},
		{cluster.InsecureSkipTLSVerify, "has insecure-skip-tls-verify; give it certificate-authority-data instead"},
		{!strings.HasPrefix(cluster.Server, "https://"), "has a server that does not start with https://"},
		{user.Token == "" && len(user.ClientCertificateData) == 0, "has neither a token nor a client certificate"},
	} {
		if refusal.applies {
			return nil, fmt.Errorf("it %s", refusal.why)
		}
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, file.CurrentContext, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, errors.New("its cluster or user is incomplete")
	}
	config.BearerToken = strings.TrimSpace(config.BearerToken)
	return config, nil
}

// notAKubeconfig takes only the line from the parser's error, which may quote a token.
func notAKubeconfig(cause error, content []byte) error {
	err := errors.New("it is not a kubeconfig")
	if found := yamlLine.FindStringSubmatch(cause.Error()); found != nil {
		err = fmt.Errorf("%w: the YAML breaks at %s", err, found[1])
	}
	return yamlfile.WithHint(err, textfile.Decode(content))
}
