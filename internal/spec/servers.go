package spec

// TLS is a tls section. "tls: true" gives an empty one.
type TLS struct {
	CAFile   string `key:"ca_file" path:"local"`
	CertFile string `key:"cert_file" path:"local"`
	KeyFile  string `key:"key_file" path:"local"`
}

// SASL is a sasl section.
type SASL struct {
	Mechanism string `key:"mechanism" one_of:"plain scram-sha-256 scram-sha-512 oauthbearer aws_msk_iam"`
	Username  string `key:"username"`
	Password  Secret `key:"password"`

	// The rest are for oauthbearer.
	TokenURL     string            `key:"token_url"`
	ClientID     string            `key:"client_id"`
	ClientSecret Secret            `key:"client_secret"`
	Scope        string            `key:"scope"`
	TokenFile    string            `key:"token_file" path:"local"`
	Extensions   map[string]string `key:"extensions"`
}
