// Package backuptask is what the operator tells kubenest-backup, and what that answers.
package backuptask

import (
	"time"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// Program is the path of kubenest-backup in its image.
	Program = "/kubenest-backup"
	// Variable is the environment variable that holds the Task, as JSON.
	Variable = "KUBENEST_TASK"
)

// Verb says what to do.
type Verb string

// The verbs. Each may be repeated after a crash.
const (
	// Take streams Etcd, with ClusterFile and RootsDir, into File.
	Take Verb = "take"
	// Verify reads all of File. With Handover, it then passes the Manifest on.
	Verify Verb = "verify"
	// Fetch verifies File while it writes its snapshot to Scratch, for etcdutl.
	Fetch Verb = "fetch"
	// Install replaces DataDir with the directory Scratch, which etcdutl has made.
	Install Verb = "install"
	// Load verifies File while it copies it to Scratch, and then replaces the keys under Etcd's prefix with those in it.
	Load Verb = "load"
	// Receive waits at Listener for a whole snapshot, and writes it to Scratch, for etcdutl.
	Receive Verb = "receive"
	// Remove deletes File, if it is there.
	Remove Verb = "remove"
)

// Task is one piece of work. It holds paths of secrets, and no secret.
type Task struct {
	Verb Verb `json:"verb"`
	// ResultFile gets the Result, as JSON of under 4 KiB, whether the work succeeds or not.
	ResultFile string `json:"resultFile"`

	Storage Storage `json:"storage,omitzero"`
	File    string  `json:"file,omitempty"`
	// KeyFile holds age identities.
	KeyFile string `json:"keyFile,omitempty"`
	// SHA256, if set, is what File's checksum must be.
	SHA256 string `json:"sha256,omitempty"`

	Etcd Etcd `json:"etcd,omitzero"`
	// ClusterFile holds the VirtualCluster as JSON, and RootsDir is its mounted Secret of roots.
	ClusterFile string `json:"clusterFile,omitempty"`
	RootsDir    string `json:"rootsDir,omitempty"`

	Handover *Handover `json:"handover,omitempty"`
	Listener *Listener `json:"listener,omitempty"`
	Scratch  string    `json:"scratch,omitempty"`
	DataDir  string    `json:"dataDir,omitempty"`
}

// Storage is either Dir or S3.
type Storage struct {
	Dir string              `json:"dir,omitempty"`
	S3  *v1alpha1.S3Storage `json:"s3,omitempty"`
	// CredentialsDir is S3's mounted Secret.
	CredentialsDir string `json:"credentialsDir,omitempty"`
}

// Etcd says how to reach a tenant's data.
type Etcd struct {
	Endpoints []string `json:"endpoints"`
	CAFile    string   `json:"caFile"`
	CertFile  string   `json:"certFile"`
	KeyFile   string   `json:"keyFile"`
	// Prefix is set in a shared DataStore, and ends with a slash.
	Prefix string `json:"prefix,omitempty"`
	// ClusterID, if set, is the one that a member must have, in hexadecimal.
	ClusterID string `json:"clusterID,omitempty"`
}

// Listener says where a snapshot is received, and from whom.
type Listener struct {
	Address  string `json:"address"`
	CertFile string `json:"certFile"`
	KeyFile  string `json:"keyFile"`
	// CAFile must have signed the sender's certificate, whose common name must be Sender.
	CAFile string `json:"caFile"`
	Sender string `json:"sender"`
}

// SnapshotPath is where a Listener answers a HEAD while it waits, and takes the snapshot with a PUT.
const SnapshotPath = "/snapshot"

// ManifestKey is where a Handover's Secret gets the Manifest, as JSON.
const ManifestKey = "manifest.json"

// Handover names a Secret of the host that the pod's service account may patch.
type Handover struct {
	Namespace string `json:"namespace"`
	Secret    string `json:"secret"`
}

// Content says in which form a backup holds the data.
type Content string

// The forms.
const (
	// Snapshot is the whole of a tenant's own etcd.
	Snapshot Content = "Snapshot"
	// Keys are those under a tenant's prefix in a shared DataStore, without the prefix.
	Keys Content = "Keys"
)

// Summary describes a backup, and holds no secret.
type Summary struct {
	Format            int       `json:"format"`
	Time              time.Time `json:"time"`
	Content           Content   `json:"content"`
	Namespace         string    `json:"namespace"`
	Name              string    `json:"name"`
	KubernetesVersion string    `json:"kubernetesVersion"`
	EtcdVersion       string    `json:"etcdVersion"`
	// Revision is no later than that of the data.
	Revision int64 `json:"revision"`
}

// Manifest is all of a backup but the data.
type Manifest struct {
	Summary
	Cluster v1alpha1.VirtualCluster `json:"cluster"`
	Roots   map[string][]byte       `json:"roots"`
}

// Result is the outcome of a Task.
type Result struct {
	// Failure is empty after a success.
	Failure Failure `json:"failure,omitempty"`
	Message string  `json:"message,omitempty"`
	// Untouched tells that work which replaces data has failed before it changed any.
	Untouched bool `json:"untouched,omitempty"`

	Summary Summary `json:"summary,omitzero"`
	// Bytes and SHA256 are those of the stored file.
	Bytes  int64  `json:"bytes,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
}

// Failure is the kind of a failure, fit to be a condition's reason.
type Failure string

// The kinds of failure.
const (
	WrongKey      Failure = "WrongKey"
	Damaged       Failure = "Damaged"
	UnknownFormat Failure = "UnknownFormat"
	NotFound      Failure = "NotFound"
	InvalidTask   Failure = "InvalidTask"
	StorageFailed Failure = "StorageFailed"
	EtcdFailed    Failure = "EtcdFailed"
	HostFailed    Failure = "HostFailed"
)

// Lasting tells that another attempt would fail in the same way.
func (f Failure) Lasting() bool {
	return f != "" && f != StorageFailed && f != EtcdFailed && f != HostFailed
}
