package ingest

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/outrigger-autoscaler/outrigger/pkg/model"
)

func deviceClaims(pod *corev1.Pod) (claims []model.ClaimRef) {
	for _, c := range pod.Spec.ResourceClaims {
		ref := model.ClaimRef{Generated: c.ResourceClaimName == nil}
		statuses := pod.Status.ResourceClaimStatuses
		if !ref.Generated {
			ref.Name = *c.ResourceClaimName
		} else if i := slices.IndexFunc(statuses, func(s corev1.PodResourceClaimStatus) bool { return s.Name == c.Name }); i >= 0 {
			if statuses[i].ResourceClaimName == nil {
				continue // the controller found that no claim is needed
			}
			ref.Name = *statuses[i].ResourceClaimName
		}
		if !slices.ContainsFunc(claims, func(c model.ClaimRef) bool { return c.Name == ref.Name }) {
			claims = append(claims, ref)
		}
	}
	// The scheduler makes this claim itself, for extended resources that a device class stands behind.
	if s := pod.Status.ExtendedResourceClaimStatus; s != nil && pod.Spec.NodeName != "" {
		claims = append(claims, model.ClaimRef{Name: s.ResourceClaimName, Generated: true, Implied: true})
	}
	return claims
}

// DeviceClaim makes the record of a resource claim.
func (in *Interner) DeviceClaim(claim *resourcev1.ResourceClaim) *model.DeviceClaim {
	c := &model.DeviceClaim{
		Key:        in.key(claim),
		UID:        string(claim.UID),
		Owner:      controllerUID(claim),
		Deleting:   claim.DeletionTimestamp != nil,
		Hash:       newDigest().message(&claim.Spec.Devices).sum(),
		Wanted:     new(claim.Spec.Devices),
		Allocation: claim.Status.Allocation,
	}
	for _, user := range claim.Status.ReservedFor {
		c.Users = append(c.Users, string(user.UID))
	}
	return c
}

// DeviceSlice makes the record of a resource slice.
func (in *Interner) DeviceSlice(slice *resourcev1.ResourceSlice) *model.DeviceSlice {
	return &model.DeviceSlice{Key: in.key(slice), Spec: new(slice.Spec)}
}

// DeviceClass makes the record of a device class.
func (in *Interner) DeviceClass(class *resourcev1.DeviceClass) *model.DeviceClass {
	return &model.DeviceClass{Key: in.key(class), Created: instant(&class.CreationTimestamp), Spec: new(class.Spec)}
}

// DeviceTaintRule makes the record of a device taint rule.
func (in *Interner) DeviceTaintRule(rule *resourcev1.DeviceTaintRule) *model.DeviceTaintRule {
	return &model.DeviceTaintRule{Key: in.key(rule), Spec: new(rule.Spec)}
}
