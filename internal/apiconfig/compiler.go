package apiconfig

import (
	"fmt"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"k8s.io/apimachinery/pkg/util/version"
	authenticationcel "k8s.io/apiserver/pkg/authentication/cel"
	authorizationcel "k8s.io/apiserver/pkg/authorization/cel"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/apiserver/pkg/cel/environment"
)

var (
	authenticationCompiler = sync.OnceValue(authenticationcel.NewDefaultCompiler)
	authorizationCompiler  = sync.OnceValue(authorizationcel.NewDefaultCompiler)
)

// compiler adds a check to upstream's, which know every function of the newest Kubernetes. An older API server
// would refuse the file: quietly while it runs, and by exiting when it next starts.
type compiler struct {
	minor *version.Version
	env   *cel.Env
}

func compilerFor(kubernetesVersion string) (compiler, error) {
	full, err := version.ParseGeneric(kubernetesVersion)
	if err != nil {
		return compiler{}, err
	}
	minor := version.MajorMinor(full.Major(), full.Minor())
	env, err := environment.MustBaseEnvSet(minor).NewExpressionsEnv().Extend(
		cel.Variable("claims", cel.DynType), cel.Variable("user", cel.DynType), cel.Variable("request", cel.DynType))
	return compiler{minor: minor, env: env}, err
}

func (c compiler) CompileClaimsExpression(expression authenticationcel.ExpressionAccessor) (authenticationcel.CompilationResult, error) {
	return compile(c, expression, authenticationCompiler().CompileClaimsExpression)
}

func (c compiler) CompileUserExpression(expression authenticationcel.ExpressionAccessor) (authenticationcel.CompilationResult, error) {
	return compile(c, expression, authenticationCompiler().CompileUserExpression)
}

func (c compiler) CompileCELExpression(expression authorizationcel.ExpressionAccessor) (authorizationcel.CompilationResult, error) {
	result, err := compile(c, expression, authorizationCompiler().CompileCELExpression)
	if err == nil && (result.UsesFieldSelector || result.UsesLabelSelector) && c.minor.LessThan(version.MajorMinor(1, 32)) {
		return result, c.tooOld("a request has no selectors")
	}
	return result, err
}

func compile[Expression interface{ GetExpression() string }, Result any](c compiler, expression Expression, upstream func(Expression) (Result, error)) (Result, error) {
	if err := c.checkMapKeys(expression.GetExpression()); err != nil {
		var none Result
		return none, err
	}
	result, err := upstream(expression)
	if err != nil {
		return result, err
	}
	return result, c.knows(expression.GetExpression())
}

// checkMapKeys protects the operator: each .map(a, {a: a}) doubles the size of a type, and the time to check it.
func (c compiler) checkMapKeys(expression string) error {
	parsed, _ := c.env.Parse(expression)
	if parsed == nil {
		// Upstream reports bad syntax.
		return nil
	}
	root := ast.NavigateAST(parsed.NativeRep())
	loops := len(ast.MatchDescendants(root, ast.KindMatcher(ast.ComprehensionKind))) > 0
	for _, literal := range ast.MatchDescendants(root, ast.KindMatcher(ast.MapKind)) {
		// The key of an empty map takes whatever type a loop's variable gives it.
		if parent, _ := literal.Parent(); loops && literal.AsMap().Size() == 0 && parent.AsCall().FunctionName() != "dyn" {
			return &apiservercel.Error{Type: apiservercel.ErrorTypeInvalid, Detail: "beside a macro such as map or filter, write an empty map as dyn({})"}
		}
		for _, entry := range literal.AsMap().Entries() {
			if entry.AsMapEntry().Key().Kind() != ast.LiteralKind {
				return &apiservercel.Error{Type: apiservercel.ErrorTypeInvalid, Detail: "the keys of a map literal must be constants"}
			}
		}
	}
	return nil
}

func (c compiler) knows(expression string) error {
	if _, issues := c.env.Compile(expression); issues.Err() != nil {
		first, _, _ := strings.Cut(issues.Errors()[0].Message, " (in container")
		return c.tooOld(first)
	}
	return nil
}

func (c compiler) tooOld(cause string) error {
	return &apiservercel.Error{Type: apiservercel.ErrorTypeInvalid, Detail: fmt.Sprintf("needs a newer Kubernetes than v%s: %s", c.minor, cause)}
}
