package remote

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	restwatch "k8s.io/client-go/rest/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// script gives one answer after another, and then an empty one to every request.
type script struct {
	answers [][]byte
	asked   chan string
}

func (s *script) RoundTrip(request *http.Request) (*http.Response, error) {
	s.asked <- request.URL.RequestURI()
	var body []byte
	if len(s.answers) > 0 {
		body, s.answers = s.answers[0], s.answers[1:]
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {protobuf.MediaType}}, Body: io.NopCloser(bytes.NewReader(body))}, nil
}

func TestAFeedPagesResumesAndListsAgain(t *testing.T) {
	encoder := scheme.Codecs.EncoderForVersion(protobuf.Serializer, corev1.SchemeGroupVersion)
	node := func(name, version string) *corev1.Node {
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), ResourceVersion: version}}
	}
	page := func(version, next string, one *corev1.Node) []byte {
		return []byte(runtime.EncodeOrDie(encoder, &corev1.NodeList{ListMeta: metav1.ListMeta{ResourceVersion: version, Continue: next}, Items: []corev1.Node{*one}}))
	}
	stream := func(events ...watch.Event) []byte {
		var body bytes.Buffer
		frames := restwatch.NewEncoder(streaming.NewEncoder(protobuf.StreamSerializer.NewFrameWriter(&body), protobuf.StreamSerializer.Serializer), encoder)
		for _, event := range events {
			must(t, frames.Encode(&event))
		}
		return body.Bytes()
	}
	answers := [][]byte{
		page("2", "more", node("a", "1")), page("2", "", node("b", "2")),
		stream(watch.Event{Type: watch.Deleted, Object: node("a", "3")}, watch.Event{Type: watch.Added, Object: node("c", "4")}, watch.Event{Type: watch.Bookmark, Object: node("", "7")}),
		stream(watch.Event{Type: watch.Error, Object: &metav1.Status{Code: http.StatusGone}}),
		page("9", "", node("c", "4")),
	}
	synctest.Test(t, func(t *testing.T) {
		server, changes := &script{answers, make(chan string, 10_000)}, make(chan string, 10)
		api, err := feedClient(&rest.Config{Host: "https://tenant.invalid", QPS: -1}, &http.Client{Transport: server})
		must(t, err)
		m := &mirror{room: newBudget(nil), listed: make(chan struct{}), changed: func(before, after client.Object) {
			if after == nil {
				changes <- "-" + before.GetName()
			} else {
				changes <- "+" + after.GetName()
			}
		}}
		nodes := watched[slices.IndexFunc(watched, func(kind *watchedKind) bool { return kind.item == reflect.TypeFor[corev1.Node]() })]
		go feed{nodes, api, m}.run(t.Context())

		const resume = "allowWatchBookmarks=true&resourceVersion="
		for _, want := range []string{"limit=500", "continue=more&limit=500", resume + "2&watch=true", resume + "7&watch=true", "limit=500", resume + "9&watch=true"} {
			if got := <-server.asked; got != "/api/v1/nodes?"+want {
				t.Fatalf("it asks for %s, want %s", got, want)
			}
		}
		if got := []string{<-changes, <-changes, <-changes}; !slices.Equal(got, []string{"-a", "+c", "-b"}) {
			t.Errorf("it tells of %q", got)
		}
		if got := slices.Collect(maps.Keys(m.objects)); !slices.Equal(got, []client.ObjectKey{{Name: "c"}}) {
			t.Errorf("the mirror has %v", got)
		}
		if time.Sleep(time.Hour); len(server.asked) > 1000 {
			t.Errorf("a server that ends every watch at once gets %d in an hour", len(server.asked))
		}
	})
}
