package cloudinit

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"net/textproto"
	"strings"

	"github.com/samber/lo"
	"go.yaml.in/yaml/v3"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
)

const cloudConfigHeader = "#cloud-config"

// ourScriptName sorts last. cloud-init runs scripts in name order, with runcmd among them.
const ourScriptName = "zzz-karpenter-join"

var errUnknownFormat = errors.New(`must start with "#cloud-config", "#!" or "#cloud-boothook", or be a MIME multipart document`)

// NormalizeCustom removes a byte-order mark, CRLF line endings and surrounding white space from custom user
// data, and checks that cloud-init would run it.
func NormalizeCustom(text string) (string, error) {
	text = strings.TrimSpace(strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n"))
	if text == "" {
		return "", nil
	}
	text += "\n"
	_, err := customPart(text)
	return text, err
}

type part struct {
	header textproto.MIMEHeader
	body   string
}

// encodedPart uses base64, so that no content can be mistaken for a MIME boundary or be changed in transit.
func encodedPart(contentType, filename, content string) part {
	lines := lo.ChunkString(base64.StdEncoding.EncodeToString([]byte(content)), 76)
	return part{body: strings.Join(lines, "\r\n") + "\r\n", header: textproto.MIMEHeader{
		"Content-Type":              {contentType + "; charset=utf-8"},
		"Content-Transfer-Encoding": {"base64"},
		"Content-Disposition":       {"attachment; filename=" + filename},
	}}
}

func customPart(text string) (part, error) {
	switch firstLine, _, _ := strings.Cut(text, "\n"); {
	case strings.TrimSpace(firstLine) == cloudConfigHeader:
		return encodedPart("text/cloud-config", "custom.yaml", text), checkCloudConfig(text)
	case strings.HasPrefix(firstLine, "#!"):
		return encodedPart("text/x-shellscript", "custom.sh", text), nil
	case strings.HasPrefix(firstLine, "#cloud-boothook"):
		return encodedPart("text/cloud-boothook", "custom-boothook", text), nil
	}
	return nestedPart(text)
}

func checkCloudConfig(text string) error {
	// cloud-init would silently skip these if they were not lists.
	var config struct {
		WriteFiles []yaml.Node `yaml:"write_files"`
		RunCmd     []yaml.Node `yaml:"runcmd"`
	}
	err := yaml.Unmarshal([]byte(text), &config)
	if err == nil {
		return nil
	}
	// The parser's message can quote the text, which may hold the user's secrets.
	where := ""
	if _, after, found := strings.Cut(err.Error(), "line "); found {
		number, _, _ := strings.Cut(after, ":")
		where = " at line " + number
	}
	return advice.Problem{Cause: "is not valid cloud-config" + where, Fix: "it must be a YAML mapping, in which write_files and runcmd are lists"}
}

func nestedPart(text string) (part, error) {
	message, err := mail.ReadMessage(strings.NewReader(text))
	if err != nil {
		return part{}, errUnknownFormat
	}
	contentType := message.Header.Get("Content-Type")
	if mediaType, params, _ := mime.ParseMediaType(contentType); !strings.HasPrefix(mediaType, "multipart/") || params["boundary"] == "" {
		return part{}, errUnknownFormat
	}
	body, err := io.ReadAll(message.Body)
	return part{header: textproto.MIMEHeader{"Content-Type": {contentType}}, body: string(body)}, err
}

// combine returns a MIME document in which the user's part comes first.
func combine(custom, ours string) (string, error) {
	theirs, err := customPart(custom)
	if err != nil {
		return "", fmt.Errorf("the UpCloudNodeClass's userData %w", err)
	}
	join := encodedPart("text/x-shellscript", ourScriptName, ours)
	var document strings.Builder
	writer := multipart.NewWriter(&document)
	fmt.Fprintf(&document, "Content-Type: multipart/mixed; boundary=%q\r\nMIME-Version: 1.0\r\n\r\n", writer.Boundary())
	for _, p := range []part{theirs, join} {
		// A strings.Builder cannot fail.
		body, _ := writer.CreatePart(p.header)
		_, _ = io.WriteString(body, p.body)
	}
	err = writer.Close()
	return document.String(), err
}
