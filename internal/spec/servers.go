package spec

// TLS is a tls section. "tls: true" gives an empty one.
type TLS struct {
	CAFile   string `key:"ca_file" path:"local"`
	CertFile string `key:"cert_file" path:"local"`
	KeyFile  string `key:"key_file" path:"local"`
}

// SASL is a sasl section.
type SASL struct {
	Mechanism string `key:"mechanism" one_of:"plain scram-sha-256 scram-sha-512 aws_msk_iam"`
	Username  string `key:"username"`
	Password  Secret `key:"password"`
}
