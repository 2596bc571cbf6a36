//go:build e2e

package e2e

import (
	"context"
	"net"
	"net/netip"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
)

// serveDNS answers a Service's name with a pod that it selects, in place of
// CoreDNS and kube-proxy. No other name exists.
func serveDNS(ctx context.Context, client kubernetes.Interface, address netip.Addr) error {
	socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(address, 53)))
	if err != nil {
		return err
	}
	go func() {
		packet := make([]byte, 1500)
		for {
			size, asker, err := socket.ReadFrom(packet)
			if err != nil {
				return
			}
			var query dnsmessage.Message
			if query.Unpack(packet[:size]) != nil || len(query.Questions) != 1 {
				continue
			}
			if reply, err := answer(ctx, client, query).Pack(); err == nil {
				_, _ = socket.WriteTo(reply, asker) // The asker tries again.
			}
		}
	}()
	return nil
}

func answer(ctx context.Context, client kubernetes.Interface, query dnsmessage.Message) *dnsmessage.Message {
	question := query.Questions[0]
	reply := &dnsmessage.Message{Header: dnsmessage.Header{ID: query.ID, Response: true, Authoritative: true}, Questions: query.Questions}
	switch address := selectedPod(ctx, client, question.Name.String()); {
	case !address.IsValid():
		reply.RCode = dnsmessage.RCodeNameError
	case question.Type == dnsmessage.TypeA:
		header := dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}
		reply.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: address.As4()}}}
	}
	return reply
}

// selectedPod returns no valid address if there is no such Service, or no pod behind it.
func selectedPod(ctx context.Context, client kubernetes.Interface, host string) netip.Addr {
	name, namespace, _ := strings.Cut(strings.TrimSuffix(host, ".svc.cluster.local."), ".")
	service, err := client.CoreV1().Services(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return netip.Addr{}
	}
	pods, err := client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: labels.FormatLabels(service.Spec.Selector)})
	if err != nil || len(pods.Items) == 0 {
		return netip.Addr{}
	}
	address, _ := netip.ParseAddr(pods.Items[0].Status.PodIP)
	return address
}
