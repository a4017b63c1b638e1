package remote

import (
	"context"
	"fmt"
	"reflect"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// mirror holds a tenant's objects of one kind.
type mirror struct {
	resource schema.GroupResource
	room     *budget
	// changed gets nil for what is not there. It is not called for the first list.
	changed func(before, after client.Object)
	listed  chan struct{}

	mu sync.RWMutex
	// objects is nil until the first list.
	objects map[client.ObjectKey]client.Object
}

func (m *mirror) put(object client.Object) {
	m.room.take(object)
	key := client.ObjectKeyFromObject(object)
	m.mu.Lock()
	before := m.objects[key]
	m.objects[key] = object
	m.mu.Unlock()
	m.changed(before, object)
}

func (m *mirror) remove(object client.Object) {
	m.mu.Lock()
	delete(m.objects, client.ObjectKeyFromObject(object))
	m.mu.Unlock()
	m.room.release(object)
	m.changed(object, nil)
}

// discard gives back the room of a list that was not finished, but for the objects that the mirror has too.
func (m *mirror) discard(objects []client.Object) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, object := range objects {
		if held := m.objects[client.ObjectKeyFromObject(object)]; held == nil || held.GetUID() != object.GetUID() {
			m.room.release(object)
		}
	}
}

// replace takes objects that the budget has counted.
func (m *mirror) replace(objects []client.Object) {
	listed := make(map[client.ObjectKey]client.Object, len(objects))
	for _, object := range objects {
		listed[client.ObjectKeyFromObject(object)] = object
	}
	m.mu.Lock()
	former := m.objects
	m.objects = listed
	m.mu.Unlock()
	if former == nil {
		close(m.listed)
		return
	}
	for key, before := range former {
		if after := listed[key]; after == nil || after.GetUID() != before.GetUID() {
			m.room.release(before)
			m.changed(before, nil)
		}
	}
	for key, after := range listed {
		if before := former[key]; before == nil || before.GetResourceVersion() != after.GetResourceVersion() {
			m.changed(before, after)
		}
	}
}

// mirrors is a client.Reader, by the type of the objects.
type mirrors map[reflect.Type]*mirror

func (all mirrors) of(kind reflect.Type) (*mirror, error) {
	if m := all[kind]; m != nil {
		return m, nil
	}
	return nil, fmt.Errorf("a tenant's objects of the kind %s are not cached", kind.Name())
}

func (all mirrors) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	m, err := all.of(reflect.TypeOf(into).Elem())
	if err != nil {
		return err
	}
	m.mu.RLock()
	object := m.objects[key]
	m.mu.RUnlock()
	if object == nil {
		return apierrors.NewNotFound(m.resource, key.Name)
	}
	reflect.ValueOf(into).Elem().Set(reflect.ValueOf(object.DeepCopyObject()).Elem())
	return nil
}

func (all mirrors) List(_ context.Context, into client.ObjectList, options ...client.ListOption) error {
	items, err := meta.GetItemsPtr(into)
	if err != nil {
		return err
	}
	m, err := all.of(reflect.TypeOf(items).Elem().Elem())
	if err != nil {
		return err
	}
	asked := (&client.ListOptions{LabelSelector: labels.Everything()}).ApplyOptions(options)
	if asked.FieldSelector != nil {
		return fmt.Errorf("a tenant's %s cannot be selected by fields", m.resource)
	}
	var found []runtime.Object
	m.mu.RLock()
	defer m.mu.RUnlock()
	for key, object := range m.objects {
		switch {
		case asked.Namespace != "" && asked.Namespace != key.Namespace, !asked.LabelSelector.Matches(labels.Set(object.GetLabels())):
		case asked.UnsafeDisableDeepCopy != nil && *asked.UnsafeDisableDeepCopy:
			found = append(found, object)
		default:
			found = append(found, object.DeepCopyObject())
		}
	}
	return meta.SetList(into, found)
}
