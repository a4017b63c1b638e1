package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Authentication adds to client certificates, service-account tokens and bootstrap tokens.
type Authentication struct {
	// jwt lists the issuers whose tokens log in, as in Kubernetes's AuthenticationConfiguration.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	JWT []JWTAuthenticator `json:"jwt,omitempty"`
}

// JWTAuthenticator turns the tokens of one issuer into users.
type JWTAuthenticator struct {
	// issuer says whose tokens are accepted.
	// +required
	Issuer JWTIssuer `json:"issuer"`

	// claimValidationRules must all hold for a token.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	ClaimValidationRules []ClaimRule `json:"claimValidationRules,omitempty"`

	// claimMappings make the user from the claims.
	// +required
	ClaimMappings ClaimMappings `json:"claimMappings"`

	// userValidationRules must all hold for the user.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	UserValidationRules []UserRule `json:"userValidationRules,omitempty"`
}

// JWTIssuer is an OpenID Connect provider, which is reached from the host's network.
type JWTIssuer struct {
	// url must equal the tokens' iss claim.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:Pattern=`^https://[^\s/?#@]+(/[^\s?#]*)?$`
	// +required
	URL string `json:"url"`

	// discoveryURL is where the discovery document is, if not under url.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:Pattern=`^https://[^\s/?#@]+(/[^\s?#]*)?$`
	// +optional
	DiscoveryURL string `json:"discoveryURL,omitempty"`

	// certificateAuthority holds the PEM certificates that the issuer is verified with. The default is the public CAs.
	// +kubebuilder:validation:MaxLength=16384
	// +optional
	CertificateAuthority string `json:"certificateAuthority,omitempty"`

	// audiences are those of which a token must have one.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=256
	// +listType=set
	// +required
	Audiences []string `json:"audiences"`

	// audienceMatchPolicy can only be MatchAny, which is the default.
	// +kubebuilder:validation:Enum=MatchAny
	// +optional
	AudienceMatchPolicy string `json:"audienceMatchPolicy,omitempty"`
}

// Expression is an expression in CEL.
// +kubebuilder:validation:MaxLength=2048
type Expression string

// ClaimRule is a claim with its required value, or an expression.
type ClaimRule struct {
	// claim names a claim that must be there.
	// +optional
	Claim string `json:"claim,omitempty"`
	// requiredValue is the value that claim must have.
	// +optional
	RequiredValue string `json:"requiredValue,omitempty"`
	// expression must be true of the variable claims.
	// +optional
	Expression Expression `json:"expression,omitempty"`
	// message is logged when expression is false.
	// +optional
	Message string `json:"message,omitempty"`
}

// ClaimMappings make a user from a token.
type ClaimMappings struct {
	// username gives the user's name.
	// +required
	Username PrefixedClaim `json:"username"`
	// groups gives the user's groups.
	// +optional
	Groups PrefixedClaim `json:"groups,omitzero"`
	// uid gives the user's ID.
	// +optional
	UID Claim `json:"uid,omitzero"`
	// extra gives further attributes.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	Extra []ExtraMapping `json:"extra,omitempty"`
}

// Claim is a claim or an expression.
// +kubebuilder:validation:XValidation:rule="has(self.claim) != has(self.expression)",message="needs either claim or expression"
type Claim struct {
	// claim names the claim that holds the value.
	// +optional
	Claim string `json:"claim,omitempty"`
	// expression computes the value from the variable claims.
	// +optional
	Expression Expression `json:"expression,omitempty"`
}

// PrefixedClaim is a claim with a prefix, or an expression.
// +kubebuilder:validation:XValidation:rule="has(self.claim) == has(self.prefix)",fieldPath=".prefix",message="is needed with claim, even if empty, and not allowed with expression"
type PrefixedClaim struct {
	Claim `json:",inline"`
	// prefix is put before the claim's value, so that it cannot clash with other names.
	// +optional
	Prefix *string `json:"prefix,omitempty"`
}

// ExtraMapping gives one further attribute of a user.
type ExtraMapping struct {
	// key is a lower-case name with a domain, such as example.com/team.
	// +required
	Key string `json:"key"`
	// valueExpression computes a string or a list of strings from the variable claims.
	// +required
	ValueExpression Expression `json:"valueExpression"`
}

// UserRule is a condition on a user.
type UserRule struct {
	// expression must be true of the variable user.
	// +required
	Expression Expression `json:"expression"`
	// message is logged when expression is false.
	// +optional
	Message string `json:"message,omitempty"`
}

// Authorization adds to the Node and RBAC authorizers.
type Authorization struct {
	// webhooks are asked in order, but never about health checks or the control plane's own users.
	// +kubebuilder:validation:MaxItems=8
	// +listType=atomic
	// +optional
	Webhooks []AuthorizationWebhook `json:"webhooks,omitempty"`
}

// AuthorizationWebhook is a server that answers SubjectAccessReviews of authorization.k8s.io/v1.
type AuthorizationWebhook struct {
	// name tells the webhook from the others in metrics and logs.
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`
	// +required
	Name string `json:"name"`

	Webhook `json:",inline"`

	// position is BeforeRBAC, the default, where the webhook can deny what RBAC allows, or AfterRBAC, where it is asked
	// only about what RBAC does not allow.
	// +kubebuilder:validation:Enum=BeforeRBAC;AfterRBAC
	// +optional
	Position string `json:"position,omitempty"`

	// failurePolicy says what a failed call means: Deny, or NoOpinion to ask the next authorizer.
	// +kubebuilder:validation:Enum=Deny;NoOpinion
	// +required
	FailurePolicy string `json:"failurePolicy"`

	// timeout limits a call. The default is 3s, and the most is 30s.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(h|m|s|ms)){1,3}$`
	// +optional
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// authorizedTTL is how long an answer that allows is remembered. The default is 5m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(h|m|s|ms)){1,3}$`
	// +optional
	AuthorizedTTL *metav1.Duration `json:"authorizedTTL,omitempty"`

	// unauthorizedTTL is how long any other answer is remembered. The default is 30s.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(h|m|s|ms)){1,3}$`
	// +optional
	UnauthorizedTTL *metav1.Duration `json:"unauthorizedTTL,omitempty"`

	// matchConditions must all hold for the webhook to be asked.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	MatchConditions []MatchCondition `json:"matchConditions,omitempty"`
}

// AfterRBAC is the position of a webhook that can only allow more.
const AfterRBAC = "AfterRBAC"

// MatchCondition is a condition on a request.
type MatchCondition struct {
	// expression must be true of the variable request, the spec of a SubjectAccessReview.
	// +required
	Expression Expression `json:"expression"`
}
