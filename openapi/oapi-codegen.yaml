package: upcloudapi
output: openapi/upcloudapi/client.gen.go
generate:
  models: true
  client: true
output-options:
  name-normalizer: ToCamelCaseWithInitialisms
  skip-prune: true
  prefer-skip-optional-pointer: true
  user-templates:
    # Its parsers choose by content type, which UpCloud's error answers get wrong.
    client-with-responses.tmpl: "\n"
compatibility:
  always-prefix-enum-values: true
