module github.com/kubenest-io/kubenest/hack/webhook

go 1.26.0
