# A federation of four hospitals. Copy it, put in your own names, and run: fedseg provision FILE --out kits
api_version: 3
name: instruments
description: Federated surgical instrument segmentation

participants:
  # The server's name is the DNS name by which every hospital reaches it. It is written into the certificates.
  - {name: fedseg.example.org, type: server, org: coordinator, fed_learn_port: 8002}

  # Each hospital is an organisation of its own, so that no other's admin can operate its site.
  - {name: hospital-a, type: client, org: hospital_a}
  - {name: hospital-b, type: client, org: hospital_b}
  - {name: hospital-c, type: client, org: hospital_c}
  - {name: hospital-d, type: client, org: hospital_d}

  # A project_admin runs the server and any job; a lead submits jobs; an org_admin operates one site; a member looks on.
  - {name: admin@example.org, type: admin, org: coordinator, role: project_admin}
  - {name: lead@hospital-a.example.org, type: admin, org: hospital_a, role: lead}
  - {name: it@hospital-b.example.org, type: admin, org: hospital_b, role: org_admin}
  - {name: viewer@hospital-c.example.org, type: admin, org: hospital_c, role: member}

builders:
  - path: nvflare.lighter.impl.workspace.WorkspaceBuilder
  - path: nvflare.lighter.impl.static_file.StaticFileBuilder
    args: {config_folder: config}
  - path: nvflare.lighter.impl.cert.CertBuilder
    # The root's lifetime cannot be changed later. Each participant's certificate lasts 360 days, and can be renewed.
    args: {root_valid_days: 1825}
  - path: nvflare.lighter.impl.signature.SignatureBuilder
