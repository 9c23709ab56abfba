package config

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/spf13/pflag"
)

// LoadFile takes the users of an HCL file, and applies it to those of c's settings that
// no flag has changed. Every setting in it is checked, and an error names its line.
func (c *Config) LoadFile(path string, settings *pflag.FlagSet) error {
	source, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	// HCL would take such a file, after its first comment, for more of the comment.
	if bytes.Count(source, []byte("\r")) > bytes.Count(source, []byte("\r\n")) {
		return fmt.Errorf("%s: a line ends in a bare carriage return; save the file with LF or CRLF line ends", path)
	}
	file, problems := hclsyntax.ParseConfig(source, path, hcl.InitialPos)
	if problems.HasErrors() {
		return problems[0]
	}
	schema := hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{userBlock}}
	settings.VisitAll(func(flag *pflag.Flag) {
		schema.Attributes = append(schema.Attributes, hcl.AttributeSchema{Name: strings.ReplaceAll(flag.Name, "-", "_")})
	})
	content, problems := file.Body.Content(&schema)
	errs := problems.Errs()
	overridden := new(Config).Flags()
	for _, name := range slices.Sorted(maps.Keys(content.Attributes)) {
		attribute, flagName := content.Attributes[name], strings.ReplaceAll(name, "_", "-")
		flag := settings.Lookup(flagName)
		if flag.Changed {
			flag = overridden.Lookup(flagName)
		}
		errs = append(errs, apply(attribute, flag))
	}
	c.Users, err = decodeUsers(content.Blocks)
	return errors.Join(append(errs, err)...)
}

func apply(attribute *hcl.Attribute, flag *pflag.Flag) error {
	var text string
	if problems := gohcl.DecodeExpression(attribute.Expr, nil, &text); problems.HasErrors() {
		return fmt.Errorf("%s: %s needs a value in double quotes", attribute.Range, attribute.Name)
	}
	if err := flag.Value.Set(text); err != nil {
		return fmt.Errorf("%s: %s = %q: %w", attribute.Range, attribute.Name, text, err)
	}
	return nil
}
