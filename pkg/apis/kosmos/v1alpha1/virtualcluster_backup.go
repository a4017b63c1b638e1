package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ConditionBackedUp tells whether a VirtualCluster's scheduled backups succeed in time. Ready does not depend on it.
const ConditionBackedUp = "BackedUp"

// LabelRetainedFrom holds the name of the deleted VirtualCluster whose keys and pinned values a Secret keeps.
const LabelRetainedFrom = "kosmos.io/retained-from"

// BackupSettings say when and where a cluster is backed up.
//
// +kubebuilder:validation:XValidation:rule="!has(self.retention) || has(self.schedule)",fieldPath=".retention",message="needs a schedule, since it applies to scheduled backups alone"
type BackupSettings struct {
	// schedule is a cron expression in UTC, such as "30 2 * * *", or @hourly, @daily, @weekly or @monthly. The least
	// interval is a minute. The first backup is taken at once, and each later one up to five minutes after its time, so
	// that clusters do not all start together.
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:XValidation:rule="self.matches('^(?i) *((?-i:@(hourly|daily|weekly|monthly))|([*]|[0-5]?[0-9](-[0-5]?[0-9])?)(/[1-9][0-9]?)?(,([*]|[0-5]?[0-9](-[0-5]?[0-9])?)(/[1-9][0-9]?)?)* +([*]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[1-9][0-9]?)?(,([*]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[1-9][0-9]?)?)* +([*]|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/[1-9][0-9]?)?(,([*]|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/[1-9][0-9]?)?)* +([*]|(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/[1-9][0-9]?)?(,([*]|(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/[1-9][0-9]?)?)* +([*]|([0-6]|sun|mon|tue|wed|thu|fri|sat)(-([0-6]|sun|mon|tue|wed|thu|fri|sat))?)(/[1-9][0-9]?)?(,([*]|([0-6]|sun|mon|tue|wed|thu|fri|sat)(-([0-6]|sun|mon|tue|wed|thu|fri|sat))?)(/[1-9][0-9]?)?)*) *$')",message="must be minute, hour, day, month and weekday (0 to 6) as in cron, such as 30 2 * * *, or @hourly, @daily, @weekly or @monthly"
	// +optional
	Schedule string `json:"schedule,omitempty"`

	// retention says which scheduled backups are deleted, with their files. The newest good one never is.
	// +optional
	Retention BackupRetention `json:"retention,omitzero"`

	// storage is where backups go. The default is the PersistentVolumeClaim <name>-backups, which the operator makes when
	// it is first needed and never deletes.
	// +optional
	Storage BackupStorage `json:"storage,omitzero"`

	// keySecret names a Secret in this namespace with the age identity that backups are encrypted for, under the key
	// key, and with the label kosmos.io/backups-for. The default is <name>-backup-key, which the operator makes when it
	// is first needed and never deletes. Keep a copy outside the host: no backup opens without it.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +optional
	KeySecret string `json:"keySecret,omitempty"`
}

// BackupRetention bounds the scheduled backups that are kept.
type BackupRetention struct {
	// keep is how many good backups are kept. The default is 7.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	// +optional
	Keep int32 `json:"keep,omitempty"`

	// maxAge, such as 720h, also deletes those that are older.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}[hms]){1,3}$') && duration(self) >= duration('1m')",message="must be a duration of at least 1m, such as 720h"
	// +optional
	MaxAge *metav1.Duration `json:"maxAge,omitempty"`
}

// BackupsStatus tells of a cluster's backups.
type BackupsStatus struct {
	// lastSuccess names the newest VirtualClusterBackup of this cluster that is stored and not known to be damaged.
	// +optional
	LastSuccess string `json:"lastSuccess,omitempty"`

	// lastSuccessTime is when the backup in lastSuccess was completed.
	// +optional
	LastSuccessTime *metav1.Time `json:"lastSuccessTime,omitempty"`

	// lastScheduleTime is when the schedule last asked for a backup.
	// +optional
	LastScheduleTime *metav1.Time `json:"lastScheduleTime,omitempty"`

	// nextScheduleTime is when the schedule asks for the next backup. It is absent while the cluster sleeps or is paused.
	// +optional
	NextScheduleTime *metav1.Time `json:"nextScheduleTime,omitempty"`

	// final names the backup that the deletion policy Backup has waited for, once it is stored.
	// +optional
	Final string `json:"final,omitempty"`
}

// DeletionPolicy says what becomes of a deleted cluster's data.
// +kubebuilder:validation:Enum=Delete;Retain;Backup
type DeletionPolicy string

// The deletion policies.
const (
	DeletionDelete DeletionPolicy = "Delete"
	DeletionRetain DeletionPolicy = "Retain"
	DeletionBackup DeletionPolicy = "Backup"
)
