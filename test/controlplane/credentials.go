package controlplane

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	certificateFile    = "serving.crt" // with its authority's appended
	certificateKeyFile = "serving.key"
	signingKeyFile     = "service-account.key"
	tokenFile          = "tokens.csv"
)

// writeCredentials makes the keys of a new cluster, and its administrator's client.
func (c *ControlPlane) writeCredentials(server string) error {
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", []net.IP{net.ParseIP(ServiceIP)}, []string{"localhost", "kubernetes.default.svc"})
	if err != nil {
		return err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	token := rand.Text()
	c.Config = &rest.Config{Host: server, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: certificate}, QPS: -1}
	c.Kubeconfig = c.path("kubeconfig")
	c.Client, err = kubernetes.NewForConfig(c.Config)
	return errors.Join(err,
		os.WriteFile(c.path(certificateFile), certificate, 0o600),
		os.WriteFile(c.path(certificateKeyFile), key, 0o600),
		os.WriteFile(c.path(signingKeyFile), signingKey, 0o600),
		os.WriteFile(c.path(tokenFile), []byte(token+",admin,admin,system:masters\n"), 0o600),
		c.writeKubeconfig(c.Kubeconfig, token))
}

// ServiceAccountKubeconfig writes a kubeconfig that has only the rights of an
// existing service account, for a week, and returns its path.
func (c *ControlPlane) ServiceAccountKubeconfig(ctx context.Context, namespace, name string) (string, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(7 * 24 * 3600))}}
	granted, err := c.Client.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, name, request, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("requesting a token for %s/%s: %w", namespace, name, err)
	}
	path := c.path(namespace + "." + name + ".kubeconfig")
	return path, c.writeKubeconfig(path, granted.Status.Token)
}

func (c *ControlPlane) writeKubeconfig(path, token string) error {
	const name = "outrigger"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: name,
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: c.Config.Host, CertificateAuthorityData: c.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
	}, path)
}
