with-expecter: true
disable-version-string: true
issue-845-fix: true
resolve-type-alias: false
dir: ports/mocks
outpkg: mocks
mockname: "{{.InterfaceName}}"
filename: "{{.InterfaceName | snakecase}}.go"
packages:
  github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports:
    # Add a port here when a test needs its mock.
    interfaces:
      Accounts:
      Attempts:
      Claims:
      ClusterDNS:
      Credentials:
      Disks:
      Meter:
      Nodes:
      Prices:
      Servers:
      Tracer:
