// Package cloudcontract holds every cloud's driver to one behaviour, seen from outside. TestContract runs against the
// simulators or, if its flags name one, a real account. The tests of faults need a simulator. See docs/cloud-testing.md.
package cloudcontract
