package kube

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

// Classify says what may be concluded from an error of the API server. It returns nil for nil.
func Classify(err error) *model.Failure {
	if err == nil {
		return nil
	}
	f := &model.Failure{Class: model.Unknown, Code: cmp.Or(string(apierrors.ReasonForError(err)), "APIServer"), Message: err.Error()}
	switch {
	case apierrors.IsNotFound(err):
		f.Class = model.Gone
	case apierrors.IsTooManyRequests(err), apierrors.IsConflict(err), apierrors.IsUnauthorized(err),
		apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		f.Class = model.Transient
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsRequestEntityTooLargeError(err):
		f.Class = model.Rejected
	}
	return f
}
