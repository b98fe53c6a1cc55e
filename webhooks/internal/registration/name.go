package registration

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// EntryName depends on no other path, so adding a path never renames an entry.
// Where the name cannot spell the path, a digest keeps it distinct.
func EntryName(path, configuration string) string {
	const maxPart = 120
	name := strings.ReplaceAll(path[1:], "/", ".")
	if len(name) > maxPart || strings.Contains(path, ".") || len(validation.IsDNS1123Subdomain(name)) > 0 {
		isSeparator := func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }
		words := strings.FieldsFunc(strings.ToLower(path), isSeparator)
		digest := sha256.Sum256([]byte(path))
		name = fmt.Sprintf("%.50s-%x", strings.Join(words, "-"), digest[:5])
		name = strings.TrimLeft(name, "-")
	}
	configuration = configuration[:min(len(configuration), maxPart)]
	return name + "." + strings.TrimRight(configuration, ".-") + EntrySuffix
}
