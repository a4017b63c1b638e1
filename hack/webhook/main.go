// Webhook is a validating admission webhook for tests. It denies objects with the label verdict=deny, and admits
// all others with a warning, so that a client sees that it was called.
//
// It declares the few fields that it needs, so that it builds in seconds.
package main

import (
	"encoding/json"
	"flag"
	"log"
	"net/http"
	"time"
)

type review struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Request    *request  `json:"request,omitempty"`
	Response   *response `json:"response,omitempty"`
}

type request struct {
	UID    string `json:"uid"`
	Object struct {
		Metadata struct {
			Labels map[string]string `json:"labels"`
		} `json:"metadata"`
	} `json:"object"`
}

type response struct {
	UID      string   `json:"uid"`
	Allowed  bool     `json:"allowed"`
	Status   status   `json:"status,omitzero"`
	Warnings []string `json:"warnings,omitempty"`
}

type status struct {
	Message string `json:"message"`
}

func main() {
	address := flag.String("listen", ":8443", "address to serve HTTPS on")
	certificate := flag.String("cert", "/tls/tls.crt", "serving certificate")
	key := flag.String("key", "/tls/tls.key", "its key")
	flag.Parse()
	server := http.Server{Addr: *address, Handler: http.HandlerFunc(validate), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServeTLS(*certificate, *key))
}

func validate(w http.ResponseWriter, r *http.Request) {
	var asked review
	if err := json.NewDecoder(r.Body).Decode(&asked); err != nil || asked.Request == nil {
		http.Error(w, "the body is not an AdmissionReview with a request", http.StatusBadRequest)
		return
	}
	verdict := response{UID: asked.Request.UID, Allowed: true, Warnings: []string{"admitted by the lab's webhook"}}
	if asked.Request.Object.Metadata.Labels["verdict"] == "deny" {
		verdict = response{UID: asked.Request.UID, Status: status{Message: "denied by the lab's webhook"}}
	}
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(review{APIVersion: asked.APIVersion, Kind: asked.Kind, Response: &verdict}); err != nil {
		log.Print(err)
	}
}
