//go:build e2e && linux

package procnode

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (p *pod) volumeDir(name string) string { return filepath.Join(p.dir, "volumes", name) }

func (p *pod) makeVolume(ctx context.Context, volume corev1.Volume) error {
	dir := p.volumeDir(volume.Name)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	switch {
	case volume.EmptyDir != nil:
		return os.Chmod(dir, 0o777)
	case volume.Projected != nil:
		for _, source := range volume.Projected.Sources {
			files, err := p.project(ctx, source)
			if err != nil {
				return err
			}
			if err := writeFiles(dir, files); err != nil {
				return err
			}
		}
		return nil
	}
	return fmt.Errorf("volume %s is of an unsupported kind", volume.Name)
}

func (p *pod) project(ctx context.Context, source corev1.VolumeProjection) (map[string]string, error) {
	files := map[string]string{}
	switch {
	case source.ServiceAccountToken != nil:
		token, err := p.token(ctx, source.ServiceAccountToken)
		files[source.ServiceAccountToken.Path] = token
		return files, err
	case source.ConfigMap != nil:
		found, err := p.node.Client.CoreV1().ConfigMaps(p.spec.Namespace).Get(ctx, source.ConfigMap.Name, metav1.GetOptions{})
		for _, item := range source.ConfigMap.Items {
			files[item.Path] = found.Data[item.Key]
		}
		return files, err
	case source.DownwardAPI != nil:
		for _, item := range source.DownwardAPI.Items {
			value, err := p.field(item.FieldRef)
			if err != nil {
				return nil, err
			}
			files[item.Path] = value
		}
		return files, nil
	}
	return nil, fmt.Errorf("unsupported projection %v", source)
}

func (p *pod) token(ctx context.Context, want *corev1.ServiceAccountTokenProjection) (string, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		ExpirationSeconds: want.ExpirationSeconds,
		BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: p.spec.Name, UID: p.spec.UID},
	}}
	if want.Audience != "" {
		request.Spec.Audiences = []string{want.Audience}
	}
	issued, err := p.node.Client.CoreV1().ServiceAccounts(p.spec.Namespace).CreateToken(ctx, p.spec.Spec.ServiceAccountName, request, metav1.CreateOptions{})
	return issued.Status.Token, err
}

func (p *pod) field(selector *corev1.ObjectFieldSelector) (string, error) {
	fields := map[string]string{"metadata.name": p.spec.Name, "metadata.namespace": p.spec.Namespace}
	if selector == nil || fields[selector.FieldPath] == "" {
		return "", fmt.Errorf("unsupported field reference %v", selector)
	}
	return fields[selector.FieldPath], nil
}

func writeFiles(dir string, files map[string]string) error {
	for name, content := range files {
		file := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(file, []byte(content), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// bind shows source, and the mounts below it, at target.
func bind(source, target string, readOnly bool) error {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(source, target, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return fmt.Errorf("mounting %s: %w", target, err)
	}
	if !readOnly {
		return nil
	}
	return unix.MountSetattr(unix.AT_FDCWD, target, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}
