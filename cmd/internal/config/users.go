package config

import (
	"errors"
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"

	"github.com/ffkv/ffkv/protocol"
	"github.com/ffkv/ffkv/protocol/password"
)

var userBlock = hcl.BlockHeaderSchema{Type: "user", LabelNames: []string{"name"}}

var userSchema = &hcl.BodySchema{Attributes: []hcl.AttributeSchema{
	{Name: "password_hashes", Required: true}, {Name: "keys", Required: true}, {Name: "allow", Required: true}, {Name: "deny"},
}}

func decodeUsers(blocks hcl.Blocks) (users []*protocol.User, err error) {
	taken := map[string]bool{}
	for _, block := range blocks {
		name := block.Labels[0]
		user, problem := decodeUser(name, block.Body)
		if problem == nil && taken[name] {
			problem = errors.New("there is an earlier one of this name")
		}
		if users, taken[name] = append(users, user), true; problem != nil {
			err = errors.Join(err, fmt.Errorf("%s: user %q: %w", block.DefRange, name, problem))
		}
	}
	return users, err
}

func decodeUser(name string, body hcl.Body) (*protocol.User, error) {
	content, problems := body.Content(userSchema)
	if problems.HasErrors() {
		return nil, errors.New(problems[0].Detail)
	}
	rules, hashes := protocol.UserRules{Name: name}, []string(nil)
	lists := map[string]*[]string{"password_hashes": &hashes, "keys": &rules.Keys, "allow": &rules.Allow, "deny": &rules.Deny}
	for name, attribute := range content.Attributes {
		if gohcl.DecodeExpression(attribute.Expr, nil, lists[name]).HasErrors() {
			return nil, fmt.Errorf(`%s needs a list of texts in double quotes, such as ["a", "b"]`, name)
		}
	}
	for _, text := range hashes {
		hash, err := password.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("password_hashes: %w", err)
		}
		rules.Passwords = append(rules.Passwords, hash)
	}
	return protocol.NewUser(rules)
}
