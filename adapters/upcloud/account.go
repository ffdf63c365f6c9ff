package upcloud

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/openapi/upcloudapi"
)

// GetAccount implements ports.Accounts.
func (c *Client) GetAccount(ctx context.Context) (quota.Account, error) {
	account, err := read(ctx, c, withoutArguments("get account", c.api.GetAccount), toAccount)
	if err != nil {
		return account, err
	}
	if len(account.Limits)+len(account.Unreadable) > 0 {
		account, err = c.withUsage(ctx, account)
	}
	var omitted []string
	for _, limit := range account.Unreadable {
		omitted = append(omitted, fmt.Sprintf("the account's limit on %s or its use, so the free quota is not known", limit))
	}
	c.omissions.Store("account", omitted)
	return account, err
}

func toAccount(answer any) (quota.Account, error) {
	wire, err := decode[upcloudapi.AccountAnswer](answer)
	if wire.Account.Username == "" || err != nil && wire.Account.ResourceLimits == nil {
		return quota.Account{}, cmp.Or[error](err, errMalformed)
	}
	limits, unreadable := toAmounts(wire.Account.ResourceLimits)
	return quota.Account{Limits: limits, Unreadable: unreadable, CreditCents: wire.Account.Credits, Trial: wire.Account.TrialMode == 1}, nil
}

func (c *Client) withUsage(ctx context.Context, account quota.Account) (quota.Account, error) {
	wire, err := read(ctx, c, withoutArguments("get resource usage", c.api.GetResourceUsage), func(answer upcloudapi.Amounts) (upcloudapi.Amounts, error) {
		if len(answer) == 0 {
			return nil, errMalformed
		}
		return answer, nil
	})
	if err != nil {
		account.Limits = nil // Limits are useless without the current usage.
		return account, err
	}
	used, unreadable := toAmounts(wire)
	account.Used = used
	for _, limit := range unreadable {
		if _, limited := account.Limits[limit]; limited {
			delete(account.Limits, limit)
			account.Unreadable = append(account.Unreadable, limit)
		}
	}
	return account, nil
}

// toAmounts skips null values, which mean no limit, and limits that do not apply to servers.
func toAmounts(wire map[string]any) (_ quota.Amounts, unreadable []quota.Limit) {
	amounts := quota.Amounts{}
	for _, name := range slices.Sorted(maps.Keys(wire)) {
		limit := quota.Limit(name)
		if wire[name] == nil || !limit.AppliesToServers() {
			continue
		}
		amount, err := strconv.ParseFloat(fmt.Sprint(wire[name]), 64)
		if err != nil || math.IsNaN(amount) || amount < 0 {
			unreadable = append(unreadable, limit)
			continue
		}
		amounts[limit] = int(min(amount, 1<<40))
	}
	return amounts, unreadable
}

// ListSoldOut implements ports.Prices. A plan that is missing from the response, or cannot be read, is not reported
// as sold out. A create request will show whether it is available.
func (c *Client) ListSoldOut(ctx context.Context, zone string) ([]string, error) {
	return read(ctx, c, operation{name: "get GPU availability", send: func(ctx context.Context) (*http.Response, error) {
		return c.api.GetAvailability(ctx, &upcloudapi.GetAvailabilityParams{Zone: zone, Type: "gpu"})
	}}, func(answer map[string]any) (soldOut []string, _ error) {
		var omitted []string
		plans, _ := field(answer[zone], "gpu_plans").(map[string]any)
		for name, stock := range plans {
			switch amount, err := toNumber(field(stock, "amount"), false); {
			case err != nil:
				omitted = append(omitted, leftOut(fmt.Sprintf("the availability of %.80q", name), malformedError{"amount"}))
			case amount == 0:
				soldOut = append(soldOut, name)
			}
		}
		c.omissions.Store("availability", omitted)
		slices.Sort(soldOut)
		return soldOut, nil
	})
}

// ListGrants returns what sub-accounts have been granted. Only the main account may read that.
func (c *Client) ListGrants(ctx context.Context) ([]cluster.Grant, error) {
	return read(ctx, c, withoutArguments("list permissions", c.api.ListPermissions), func(answer any) ([]cluster.Grant, error) {
		entries, err := entriesOf(answer, "permissions", "permission")
		grants, _ := readable(c, "permission", entries, func(wire upcloudapi.Permission) (cluster.Grant, error) {
			return cluster.Grant{User: wire.User, Type: wire.TargetType, Target: wire.TargetIdentifier}, nil
		})
		return grants, err
	})
}
