package storage

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"lakehouse.example/ingest/internal/report/failure"
)

// azureAddress is a container. Its account and service are empty unless its URL names them.
type azureAddress struct{ container, account, service string }

// azureHost admits only Azure's own, since requests to it carry the user's token.
var azureHost = regexp.MustCompile(`^([a-z0-9-]+)\.(?:dfs|blob)\.` +
	`(core\.windows\.net|core\.chinacloudapi\.cn|core\.usgovcloudapi\.net|fabric\.microsoft\.com)$`)

func parseAzure(root string) (azureAddress, error) {
	scheme, authority, _ := strings.Cut(root, "://")
	name, host, hasHost := strings.Cut(authority, "@")
	if scheme == "az" && !hasHost {
		return azureAddress{container: name}, nil
	}
	parts := azureHost.FindStringSubmatch(strings.ToLower(host))
	if parts == nil || name == "" {
		return azureAddress{}, failure.Permanentf("%s names no container of an account; "+
			"write abfss://container@account.dfs.core.windows.net/folder, or az://container/folder", root)
	}
	return azureAddress{name, parts[1], "https://" + parts[1] + ".blob." + parts[2]}, nil
}

// azureAccount is what the environment says of one.
type azureAccount struct{ name, service, key, signature string }

// Azurite's account has a key that everyone knows.
const (
	emulatedAccount = "devstoreaccount1"
	emulatedKey     = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="
)

func accountFromEnvironment() azureAccount {
	stated := map[string]string{}
	for setting := range strings.SplitSeq(os.Getenv("AZURE_STORAGE_CONNECTION_STRING"), ";") {
		name, value, _ := strings.Cut(strings.TrimSpace(setting), "=")
		stated[strings.ToLower(name)] = value
	}
	variable := func(suffix string) string { return os.Getenv("AZURE_STORAGE_" + suffix) }
	a := azureAccount{
		name:      cmp.Or(stated["accountname"], variable("ACCOUNT"), variable("ACCOUNT_NAME")),
		service:   cmp.Or(stated["blobendpoint"], variable("SERVICE_ENDPOINT"), variable("ENDPOINT")),
		key:       stated["accountkey"],
		signature: stated["sharedaccesssignature"],
	}
	if a.key == "" && a.signature == "" {
		a.key, a.signature = cmp.Or(variable("KEY"), variable("ACCOUNT_KEY")), variable("SAS_TOKEN")
	}
	switch {
	case strings.EqualFold(stated["usedevelopmentstorage"], "true"):
		const service = "http://127.0.0.1:10000/" + emulatedAccount
		return azureAccount{name: emulatedAccount, service: service, key: emulatedKey}
	case a.service == "" && a.name != "" && stated["endpointsuffix"] != "":
		a.service = "https://" + a.name + ".blob." + stated["endpointsuffix"]
	case a.name == "":
		_, host, _ := strings.Cut(strings.TrimRight(a.service, "/"), "://")
		if parts := azureHost.FindStringSubmatch(host); parts != nil {
			a.name = parts[1]
		}
	}
	return a
}

// reachAzure returns the account's Blob service, and what signs requests to it.
func reachAzure(address azureAddress, lent *loan) (service string, authorize func(*http.Request) error, err error) {
	account := accountFromEnvironment()
	if address.account != "" && account.name != "" && account.name != address.account {
		account = azureAccount{} // Its secrets are another account's.
	}
	account.name = cmp.Or(address.account, account.name)
	if account.name == "" && (account.service == "" || account.key != "") {
		return "", nil, failure.Permanentf("az://%s names no account; set AZURE_STORAGE_ACCOUNT or "+
			"AZURE_STORAGE_CONNECTION_STRING, or write abfss://%[1]s@account.dfs.core.windows.net", address.container)
	}
	service = cmp.Or(account.service, address.service, "https://"+account.name+".blob.core.windows.net")
	sign, err := account.signer(lent)
	return strings.TrimRight(service, "/"), func(r *http.Request) error {
		r.Header.Set("X-Ms-Version", "2021-12-02")
		r.Header.Set("X-Ms-Date", time.Now().UTC().Format(http.TimeFormat))
		return sign(r)
	}, err
}

func (a azureAccount) signer(lent *loan) (func(*http.Request) error, error) {
	switch {
	case lent != nil:
		return func(r *http.Request) error {
			grant, err := lent.current(r.Context())
			addSignature(r, string(grant.AzureSignature))
			return err
		}, nil
	case a.key != "":
		key, err := base64.StdEncoding.DecodeString(a.key)
		if err != nil {
			return nil, failure.Permanentf("the key of the Azure account is not base64; " +
				"check AZURE_STORAGE_KEY or AZURE_STORAGE_CONNECTION_STRING")
		}
		return func(r *http.Request) error {
			signWithKey(r, a.name, key)
			return nil
		}, nil
	case a.signature != "":
		return func(r *http.Request) error {
			addSignature(r, a.signature)
			return nil
		}, nil
	default:
		return new(azureIdentity).authorize, nil
	}
}

// addSignature adds a shared access signature.
func addSignature(r *http.Request, signature string) {
	r.URL.RawQuery = strings.TrimPrefix(r.URL.RawQuery+"&"+strings.TrimPrefix(signature, "?"), "&")
}

// signWithKey follows Azure's "Authorize with Shared Key".
func signWithKey(r *http.Request, account string, key []byte) {
	length := ""
	if r.ContentLength > 0 {
		length = strconv.FormatInt(r.ContentLength, 10)
	}
	lines := []string{r.Method, r.Header.Get("Content-Encoding"), r.Header.Get("Content-Language"), length}
	for _, name := range []string{
		"Content-MD5", "Content-Type", "Date", "If-Modified-Since", "If-Match",
		"If-None-Match", "If-Unmodified-Since", "Range",
	} {
		lines = append(lines, r.Header.Get(name))
	}
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		if strings.HasPrefix(name, "X-Ms-") {
			lines = append(lines, strings.ToLower(name)+":"+r.Header.Get(name))
		}
	}
	lines = append(lines, "/"+account+r.URL.EscapedPath())
	query := r.URL.Query()
	for _, name := range slices.Sorted(maps.Keys(query)) {
		lines = append(lines, name+":"+query.Get(name))
	}
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(strings.Join(lines, "\n")))
	r.Header.Set("Authorization", "SharedKey "+account+":"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
}

// azureIdentity holds a token from Azure's usual chain:
// a service principal, a workload or managed identity, or az login.
type azureIdentity struct {
	mutex sync.Mutex
	chain *azidentity.DefaultAzureCredential
	token azcore.AccessToken
}

func (i *azureIdentity) authorize(r *http.Request) (err error) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	if i.chain == nil {
		if i.chain, err = azidentity.NewDefaultAzureCredential(nil); err != nil {
			return i.explain(err)
		}
	}
	if time.Until(i.token.ExpiresOn) < callTimeout {
		scope := policy.TokenRequestOptions{Scopes: []string{"https://storage.azure.com/.default"}}
		token, err := i.chain.GetToken(r.Context(), scope)
		if err != nil {
			return i.explain(cmp.Or(r.Context().Err(), err))
		}
		i.token = token
	}
	r.Header.Set("Authorization", "Bearer "+i.token.Token)
	return nil
}

// explain tells credentials that were never there, or are wrong, from an outage.
func (i *azureIdentity) explain(err error) error {
	failed, wasTried := errors.AsType[*azidentity.AuthenticationFailedError](err)
	isOutage := wasTried &&
		(failed.RawResponse == nil || failed.RawResponse.StatusCode >= http.StatusInternalServerError)
	if i.token.Token != "" || isOutage || isInterruption(err) {
		return fmt.Errorf("getting a token from Azure: %w", err)
	}
	return failure.Permanentf("found no Azure credentials that work; set AZURE_STORAGE_CONNECTION_STRING, "+
		"AZURE_STORAGE_KEY, or AZURE_CLIENT_ID, AZURE_TENANT_ID and AZURE_CLIENT_SECRET, or run `az login`: %w", err)
}
