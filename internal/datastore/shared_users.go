package datastore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/etcd/api/v3/authpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// etcdRoot is both the user that etcd's authentication needs, and the role that may do everything.
const etcdRoot = "root"

// Grant gives the cluster a user and a role that may use prefix and nothing else. It changes only what is amiss,
// because each change to etcd's users can fail the requests of all tenants that are under way at that instant.
func (s *Shared) Grant(ctx context.Context, t Tenancy, prefix string) error {
	return s.changeUsers(ctx, func(ctx context.Context) error {
		if err := s.ensureRole(ctx, t.User(), prefix); err != nil {
			return fmt.Errorf("set up the role %s: %w", t.User(), err)
		}
		roles, err := s.ensureUser(ctx, t.User(), t.User())
		for _, role := range roles {
			if err == nil && role != t.User() {
				_, err = s.etcd.UserRevokeRole(ctx, t.User(), role)
			}
		}
		if err != nil {
			return fmt.Errorf("set up the user %s: %w", t.User(), err)
		}
		return nil
	})
}

// Revoke removes the cluster's user and role.
func (s *Shared) Revoke(ctx context.Context, t Tenancy) error {
	return s.changeUsers(ctx, func(ctx context.Context) error {
		if _, err := s.etcd.UserDelete(ctx, t.User()); err != nil && !errors.Is(err, rpctypes.ErrUserNotFound) {
			return fmt.Errorf("remove the user %s: %w", t.User(), err)
		}
		if _, err := s.etcd.RoleDelete(ctx, t.User()); err != nil && !errors.Is(err, rpctypes.ErrRoleNotFound) {
			return fmt.Errorf("remove the role %s: %w", t.User(), err)
		}
		return nil
	})
}

// changeUsers takes turns, so that a Grant that is being cancelled cannot undo the Revoke after it.
func (s *Shared) changeUsers(ctx context.Context, change func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, removalTimeout)
	defer cancel()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel = context.WithTimeout(ctx, sharedTimeout)
	defer cancel()
	return change(ctx)
}

func (s *Shared) ensureRole(ctx context.Context, name, prefix string) error {
	var permissions []*authpb.Permission
	role, err := s.etcd.RoleGet(ctx, name)
	if err == nil {
		permissions = role.Perm
	} else if errors.Is(err, rpctypes.ErrRoleNotFound) {
		_, err = s.etcd.RoleAdd(ctx, name)
	}
	end, granted := clientv3.GetPrefixRangeEnd(prefix), false
	for _, one := range permissions {
		if string(one.Key) == prefix && string(one.RangeEnd) == end {
			granted = one.PermType == clientv3.PermReadWrite
		} else if err == nil {
			_, err = s.etcd.RoleRevokePermission(ctx, name, string(one.Key), string(one.RangeEnd))
		}
	}
	if err == nil && !granted {
		_, err = s.etcd.RoleGrantPermission(ctx, name, prefix, end, clientv3.PermissionType(clientv3.PermReadWrite))
	}
	return err
}

// ensureUser returns the roles that the user had before.
func (s *Shared) ensureUser(ctx context.Context, name, role string) (roles []string, _ error) {
	user, err := s.etcd.UserGet(ctx, name)
	if err == nil {
		roles = user.Roles
	} else if errors.Is(err, rpctypes.ErrUserNotFound) {
		_, err = s.etcd.UserAddWithOptions(ctx, name, "", &clientv3.UserAddOptions{NoPassword: true})
	}
	if err == nil && !slices.Contains(roles, role) {
		_, err = s.etcd.UserGrantRole(ctx, name, role)
	}
	return roles, err
}

func (s *Shared) hasUser(ctx context.Context, name string) (bool, error) {
	_, err := s.etcd.UserGet(ctx, name)
	if errors.Is(err, rpctypes.ErrUserNotFound) {
		return false, nil
	}
	return err == nil, err
}

// ErrForeignKeys means that etcd has other clients, whom authentication would lock out.
var ErrForeignKeys = errors.New("it holds keys outside the DataStore's prefix")

// EnableAuthentication turns etcd's authentication on, with the operator as an admin.
func (s *Shared) EnableAuthentication(ctx context.Context) error {
	return s.changeUsers(ctx, func(ctx context.Context) error {
		answer, err := s.etcd.Txn(ctx).Then(
			clientv3.OpGet("", clientv3.WithPrefix(), clientv3.WithCountOnly()),
			clientv3.OpGet(s.Prefix, clientv3.WithPrefix(), clientv3.WithCountOnly())).Commit()
		if err != nil {
			return err
		}
		if answer.Responses[0].GetResponseRange().Count != answer.Responses[1].GetResponseRange().Count {
			return ErrForeignKeys
		}
		if _, err := s.etcd.RoleAdd(ctx, etcdRoot); err != nil && !errors.Is(err, rpctypes.ErrRoleAlreadyExist) {
			return err
		}
		for _, user := range []string{etcdRoot, s.Credentials.AdminUser} {
			if _, err := s.ensureUser(ctx, user, etcdRoot); err != nil {
				return err
			}
		}
		_, err = s.etcd.AuthEnable(ctx)
		return err
	})
}
