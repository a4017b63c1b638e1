package pods_test

import (
	"errors"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/tree/treetest"
)

func testConfigs(s space) {
	settings := &corev1.ConfigMap{ObjectMeta: s.meta("settings"), Data: map[string]string{"a": "1"}, Immutable: new(true)}
	s.create(s.Root, settings, s.secret("unused", "x"))
	first := s.pod("first", withSecret("password"), func(pod *corev1.Pod) {
		pod.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "missing"}}
		pod.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{
			{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "settings"}}},
			{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "later"}, Optional: new(true)}},
		}
	})
	s.waits(first, "SecretNotFound", "configs/password")
	password := s.secret("password", "one")
	s.create(s.Root, password)
	s.copyOf(first)
	copiedSettings, copied := &corev1.ConfigMap{ObjectMeta: s.meta("settings")}, s.secret("password", "")
	s.read(s.Member, copiedSettings)
	s.read(s.Member, copied)
	s.read(s.Root, password)
	if copiedSettings.Data["a"] != "1" || copied.Annotations["kosmos.io/global"] != "true" || password.Annotations["kosmos-io/cluster-owners"] != "main" {
		s.t.Errorf("the member has %+v and %+v, and the root %+v", copiedSettings, copied.ObjectMeta, password.ObjectMeta)
	}

	treetest.Change(s.t, s.Root, password, func() { password.Data["key"] = []byte("two") })
	s.secretHolds("password", "two")
	treetest.Change(s.t, s.Member, copied, func() { copied.Data["key"] = []byte("edited") })
	s.secretHolds("password", "two")
	s.delete(s.Member, copied)
	s.secretHolds("password", "two")
	later := s.secret("later", "now")
	s.create(s.Root, later)
	copiedLater := s.secretHolds("later", "now")
	s.delete(s.Root, later)
	s.gone(s.Member, copiedLater)

	second := s.pod("second", withSecret("password"))
	s.copyOf(second)
	kept := s.secretHolds("password", "two").UID
	s.delete(s.Root, first)
	s.gone(s.Member, copiedSettings)
	if s.read(s.Member, copied); copied.UID != kept {
		s.t.Error("a Secret was deleted while a pod used it")
	}
	s.delete(s.Root, second)
	s.gone(s.Member, copied)
	s.until(s.Root, password, "no cluster has it", func() bool { return len(password.Annotations) == 0 })
	s.absent(s.Member, s.secret("unused", ""))
}

func testMembersOwn(s space) {
	ownPod, ownSecret, private := s.draft("taken", on("")), s.secret("shared", "member's"), s.secret("private", "member's")
	s.create(s.Member, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.name}}, ownPod, ownSecret, private)
	versions := func() string { return fmt.Sprint(ownPod.ResourceVersion, " ", ownSecret.ResourceVersion) }
	before := versions()
	s.create(s.Root, s.secret("shared", "root's"))
	taken, user := s.pod("taken"), s.pod("user", withSecret("shared"))
	s.waits(taken, "NameTakenInMember", "pod members-own/taken")
	s.waits(user, "NameTakenInMember", "Secret members-own/shared")
	s.waits(s.pod("optional", withSecret("private"), func(pod *corev1.Pod) { pod.Spec.Volumes[0].Secret.Optional = new(true) }), "NameTakenInMember", "private")
	s.delete(s.Root, taken)
	s.gone(s.Root, taken)
	s.read(s.Member, ownPod)
	s.read(s.Member, ownSecret)
	if versions() != before {
		s.t.Errorf("the member's own have been changed: %+v, %+v", ownPod, ownSecret)
	}
	s.delete(s.Member, ownSecret)
	s.copyOf(user)
	s.secretHolds("shared", "root's")
}

func (s space) tokensOf(copied *corev1.Pod) *corev1.Secret {
	s.t.Helper()
	secret := &corev1.Secret{ObjectMeta: s.meta(copied.Spec.Volumes[0].Projected.Sources[0].Secret.Name)}
	s.read(s.Member, secret)
	return secret
}

func testTokens(s space) {
	s.account()
	pod := s.pod("client", withToken)
	copied := s.copyOf(pod)
	sources, secret := copied.Spec.Volumes[0].Projected.Sources, s.tokensOf(copied)
	ca := &corev1.ConfigMap{ObjectMeta: s.meta("master-root-ca.crt")}
	if s.read(s.Member, ca); ca.Data["ca.crt"] != "root's" || sources[1].ConfigMap.Name != ca.Name || sources[0].Secret.Items[0].Path != "token" {
		s.t.Errorf("the member has %+v for %+v", ca, sources)
	}
	token := func() string { return string(secret.Data[sources[0].Secret.Items[0].Key]) }
	user := func(token string) string {
		review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
		s.create(s.Root, review)
		return review.Status.User.Username
	}
	first := token()
	if name := user(first); name != "system:serviceaccount:tokens:robot" {
		s.t.Errorf("the root takes the first token to be that of %q", name)
	}
	due, err := time.Parse(time.RFC3339, secret.Annotations["kosmos.io/renew-at"])
	if left := due.Sub(secret.CreationTimestamp.Time); err != nil || left < 4*time.Minute || left > 6*time.Minute {
		s.t.Errorf("a token for ten minutes is renewed after %s (%v)", left, err)
	}
	// Only a timer can tell of this time.
	treetest.Change(s.t, s.Member, secret, func() {
		secret.Annotations["kosmos.io/renew-at"] = time.Now().Add(2 * time.Second).Format(time.RFC3339)
	})
	s.until(s.Member, secret, "the token is renewed", func() bool { return token() != first })
	if name := user(token()); name != "system:serviceaccount:tokens:robot" {
		s.t.Errorf("the root takes the token to be that of %q", name)
	}
	s.delete(s.Root, pod)
	s.gone(s.Member, secret, ca)
	treetest.Eventually(s.t, "the token ends with its pod", func() error {
		if user(first) != "" {
			return errors.New("it works")
		}
		return nil
	})
}

// A member's pod that has the marks of a copy, as one restored from a backup would, is given nothing for them.
func testMarksGiveNothing(s space) {
	s.create(s.Root, s.secret("root-only", "x"), s.secret("wanted", "y"))
	elsewhere := s.pod("elsewhere", on("roots-own-node"))
	before := elsewhere.ResourceVersion
	marked := s.draft("elsewhere", on(""), withSecret("root-only"))
	marked.ObjectMeta = marksOf(s.copyOf(s.pod("first")))
	marked.Name, marked.Annotations["kosmos.io/root-uid"] = "elsewhere", string(elsewhere.UID)
	s.create(s.Member, marked)
	treetest.Change(s.t, s.Member, marked, func() { marked.Status.Phase = corev1.PodFailed }, "status")
	running := s.draft("orphan", on("worker"), withSecret("root-only"))
	running.ObjectMeta = marksOf(marked)
	running.Name = "orphan"
	s.create(s.Member, running)
	s.until(s.Member, running, "the orphan is deleted", func() bool { return running.DeletionTimestamp != nil })

	// By the time that a later pod's Secret has come and gone, those pods have been looked at.
	later := s.pod("later", withSecret("wanted"))
	copied := s.secretHolds("wanted", "y")
	s.delete(s.Root, later)
	s.gone(s.Member, copied)
	s.absent(s.Member, s.secret("root-only", ""))
	if s.read(s.Root, elsewhere); elsewhere.ResourceVersion != before {
		s.t.Errorf("a pod on another Node has been changed: %+v", elsewhere.Status)
	}
}
