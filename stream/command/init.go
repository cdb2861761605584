package command

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"lakehouse.example/ingest/internal/admin/infer"
	"lakehouse.example/ingest/internal/report/failure"
	"lakehouse.example/ingest/internal/spec"
	"lakehouse.example/ingest/internal/storage"
)

type initFlags struct {
	source                          spec.Source
	tls                             spec.TLS
	useTLS                          bool
	key                             []string
	output, time, sasl, registryURL string
}

func newInitCommand() *cobra.Command {
	var f initFlags
	command := &cobra.Command{
		Use:   "init SAMPLE",
		Short: "Draft a job from a file, folder, table or topic",
		Long: "Draft a job that counts a source's records by window, with its format, schema, " +
			"event time and delay inferred.\nFor Debezium's events, the job mirrors their table.\n\n" +
			"SAMPLE is a file, folder, glob or Delta table, local or in a cloud, or kafka://HOST:PORT/TOPIC.\n" +
			"Credentials come from " + infer.KafkaUsername + ", " + infer.KafkaPassword + ", " +
			infer.RegistryUsername + " and\n" +
			infer.RegistryPassword + ". The job names these variables and never holds their values.",
		Example: "  ingest init orders.jsonl -o job.yaml\n" +
			"  ingest init kafka://localhost:9092/orders --time created_at > job.yaml",
		Args: cobra.ExactArgs(1),
		RunE: f.run,
	}
	set := command.Flags()
	set.SortFlags = false
	set.StringVarP(&f.output, "output", "o", "", "write the job to `FILE`, which must not exist")
	set.StringVar(&f.time, "time", "", "take `COLUMN`, or a.b in a struct, as the event time")
	set.StringSliceVar(&f.key, "key", nil, "the `COLUMNS` of the primary key, for Debezium's events")
	set.StringVar(&f.source.Format, "format", "", strings.Join(sampleFormats, ", ")+", if the guess is wrong")
	completeFlag(command, "format", sampleFormats...)
	set.StringVar(&f.source.TimestampFormat, "timestamp-format", "",
		"the `PATTERN` of times, such as 'dd/MM/yyyy HH:mm'")
	set.StringVar(&f.source.DateFormat, "date-format", "", "the `PATTERN` of dates")
	set.StringVar(&f.source.Encoding, "encoding", "",
		"the encoding of files that are not Unicode, such as windows-1252")
	set.StringVar(&f.source.SchemaFile, "schema-file", "", "the .avsc or .proto `FILE` of bare messages")
	set.StringVar(&f.source.Message, "message", "", "the `NAME` of the Protobuf message")
	set.StringVar(&f.registryURL, "schema-registry", "", "the `URL` of a Confluent schema registry")
	set.StringSliceVar(&f.source.Brokers, "brokers", nil, "read SAMPLE as a topic at `HOST:PORT`")
	set.StringVar(&f.sasl, "sasl", "", "log in to Kafka by `MECHANISM`: "+strings.Join(saslMechanisms, ", "))
	set.BoolVar(&f.useTLS, "tls", false, "reach Kafka over TLS, which the next three imply")
	set.StringVar(&f.tls.CAFile, "ca-file", "", "trust the authority in this PEM `FILE`")
	set.StringVar(&f.tls.CertFile, "cert-file", "", "show the client certificate in this PEM `FILE`")
	set.StringVar(&f.tls.KeyFile, "key-file", "", "the PEM `FILE` with that certificate's key")
	return command
}

var (
	saslMechanisms = []string{"plain", "scram-sha-256", "scram-sha-512", "aws_msk_iam"}
	sampleFormats  = []string{"json", "csv", "text", "binary", "parquet", "avro", "protobuf"}
)

func (f *initFlags) run(command *cobra.Command, args []string) error {
	request := infer.Request{Time: f.time, Key: f.key, Folder: filepath.Dir(cmp.Or(f.output, "job.yaml"))}
	if err := cmp.Or(f.locate(args[0]), f.addAccess()); err != nil {
		return err
	}
	f.source.Format = strings.ToLower(f.source.Format)
	if f.source.Format != "" && !slices.Contains(sampleFormats, f.source.Format) {
		return failure.Permanentf("--format is one of %s", strings.Join(sampleFormats, ", "))
	}
	paths := []*string{
		&request.Folder, &f.source.Path, &f.source.SchemaFile, &f.tls.CAFile, &f.tls.CertFile, &f.tls.KeyFile,
	}
	for _, path := range paths {
		var err error
		if *path != "" && !storage.IsCloud(*path) {
			*path, err = filepath.Abs(*path)
			if err != nil {
				return err
			}
		}
	}
	request.Source = f.source
	text, err := infer.Job(command.Context(), request)
	if err != nil {
		return err
	}
	if f.output == "" {
		_, err = fmt.Print(text)
		return err
	}
	return writeNewFile(f.output, text)
}

// locate tells a topic from a path.
func (f *initFlags) locate(sample string) error {
	s := &f.source
	url, isCloud := storage.CloudURL(sample)
	switch scheme, rest, isURL := strings.Cut(sample, "://"); {
	case isURL && scheme == "kafka":
		brokers, topic, _ := strings.Cut(rest, "/")
		if brokers == "" || topic == "" {
			return failure.Permanentf("name a topic as kafka://HOST:PORT/TOPIC")
		}
		s.Type, s.Brokers, s.Topics = "kafka", append(s.Brokers, brokers), []string{topic}
	case isCloud:
		s.Type, s.Path = "files", url
	case isURL:
		return failure.Permanentf("%s:// is not supported; give a local path, "+
			"kafka://HOST:PORT/TOPIC, %s", scheme, storage.Schemes)
	case len(s.Brokers) > 0:
		s.Type, s.Topics = "kafka", []string{sample}
	default:
		s.Type, s.Path = "files", sample
		_, err := os.Stat(sample)
		if errors.Is(err, fs.ErrNotExist) && !strings.ContainsAny(sample, "*?[{") {
			return failure.Permanentf("there is no file or folder %q; for a topic, write kafka://HOST:PORT/TOPIC",
				sample)
		}
	}
	return nil
}

func (f *initFlags) addAccess() error {
	s := &f.source
	if f.useTLS || f.tls != (spec.TLS{}) {
		s.TLS = &f.tls
	}
	if f.registryURL != "" {
		s.SchemaRegistry = &spec.Registry{
			URL: spec.Secret(f.registryURL), Username: os.Getenv(infer.RegistryUsername),
			Password: spec.Secret(os.Getenv(infer.RegistryPassword)),
		}
	}
	if f.sasl != "" {
		s.SASL = &spec.SASL{Mechanism: strings.ToLower(f.sasl)}
		if s.SASL.Mechanism != "aws_msk_iam" {
			s.SASL.Username = os.Getenv(infer.KafkaUsername)
			s.SASL.Password = spec.Secret(os.Getenv(infer.KafkaPassword))
		}
	}
	switch {
	case s.Type != "kafka" && (s.TLS != nil || s.SASL != nil || s.SchemaRegistry != nil || len(s.Brokers) > 0):
		return failure.Permanentf("--brokers, --tls, --sasl and --schema-registry are for a topic, " +
			"and the sample is a path")
	case s.Type == "kafka" && s.Encoding != "":
		return failure.Permanentf("--encoding is for files; the text in a topic must be UTF-8")
	case strings.Contains(f.registryURL, "@"):
		return failure.Permanentf("the job would show the login in --schema-registry; set %s and %s instead",
			infer.RegistryUsername, infer.RegistryPassword)
	case s.SASL != nil && !slices.Contains(saslMechanisms, s.SASL.Mechanism):
		return failure.Permanentf("--sasl is one of %s", strings.Join(saslMechanisms, ", "))
	case s.SASL != nil && s.SASL.Mechanism != "aws_msk_iam" && (s.SASL.Username == "" || s.SASL.Password == ""):
		return failure.Permanentf("--sasl %s needs a login; set %s and %s",
			s.SASL.Mechanism, infer.KafkaUsername, infer.KafkaPassword)
	}
	return nil
}

func writeNewFile(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return failure.Permanentf("%s exists already; remove it, or give -o another name", path)
	} else if err != nil {
		return failure.Permanent(err)
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
