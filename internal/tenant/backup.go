package tenant

// BackupClaim names the PersistentVolumeClaim that backups go to by default.
func (n Names) BackupClaim() string { return n.Name + "-backups" }

// BackupKeySecret names the Secret with the key that backups are encrypted for by default.
func (n Names) BackupKeySecret() string { return n.Name + "-backup-key" }

// RetainedSecret names the Secret in which a deleted tenant leaves its roots and pinned values to the next of its name.
func (n Names) RetainedSecret() string { return n.Name + "-retained" }
