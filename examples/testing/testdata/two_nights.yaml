fabrictest:
  format: 1
  recorded_against: the emulator
  started: 2027-01-02T11:39:05.127906269Z
  seed: 75ad76d4-f864-45a4-9e92-447174c71a1c
  location: fabric://Demo/Main
  api_endpoint: http://localhost:42477
  onelake_endpoint: http://localhost:42477
version: 2
interactions:
  - id: 0
    request:
      url: http://localhost:42477/v1/workspaces
      method: GET
    response:
      content_length: 114
      body: '{"value":[{"description":"","displayName":"Demo","id":"4b927c6e-73de-5092-b1fb-2867a0ee6066","type":"Workspace"}]}'
      headers:
        Content-Length: ["114"]
        Content-Type: [application/json; charset=utf-8]
        Fabrictest-Answered: ["2027-01-02T11:39:05.129109124Z"]
        Requestid: [0e6ed969-19d0-46d2-96f3-a654e51e93fc]
      code: 200
  - id: 1
    request:
      url: http://localhost:42477/v1/workspaces/4b927c6e-73de-5092-b1fb-2867a0ee6066/lakehouses
      method: GET
    response:
      content_length: 324
      body: '{"value":[{"description":"","displayName":"Main","id":"e85b16bc-d5a3-51d1-b836-533d360decf1","type":"Lakehouse","workspaceId":"4b927c6e-73de-5092-b1fb-2867a0ee6066"},{"description":"","displayName":"Plain","id":"0315390a-2788-56ec-af0e-bb44553d2c3a","type":"Lakehouse","workspaceId":"4b927c6e-73de-5092-b1fb-2867a0ee6066"}]}'
      headers:
        Content-Length: ["324"]
        Content-Type: [application/json; charset=utf-8]
        Fabrictest-Answered: ["2027-01-02T11:39:05.129314119Z"]
        Requestid: [936910a1-8569-42d4-90d0-549af013695b]
      code: 200
  - id: 2
    request:
      url: http://localhost:42477/v1/workspaces/4b927c6e-73de-5092-b1fb-2867a0ee6066/lakehouses/e85b16bc-d5a3-51d1-b836-533d360decf1
      method: GET
    response:
      content_length: 585
      body: '{"description":"","displayName":"Main","id":"e85b16bc-d5a3-51d1-b836-533d360decf1","properties":{"defaultSchema":"dbo","oneLakeFilesPath":"http://localhost:42477/4b927c6e-73de-5092-b1fb-2867a0ee6066/e85b16bc-d5a3-51d1-b836-533d360decf1/Files","oneLakeTablesPath":"http://localhost:42477/4b927c6e-73de-5092-b1fb-2867a0ee6066/e85b16bc-d5a3-51d1-b836-533d360decf1/Tables","sqlEndpointProperties":{"connectionString":"xxxxxxxxxxxxxxxxxxxx","id":"2ddd53e0-32d5-5ef9-96aa-9c598e630453","provisioningStatus":"Success"}},"type":"Lakehouse","workspaceId":"4b927c6e-73de-5092-b1fb-2867a0ee6066"}'
      headers:
        Content-Length: ["585"]
        Content-Type: [application/json; charset=utf-8]
        Fabrictest-Answered: ["2027-01-02T11:39:05.129461158Z"]
        Requestid: [c3910e46-5a38-4d99-91eb-5230c5db40fd]
      code: 200
  - id: 3
    request:
      url: http://localhost:42477/4b927c6e-73de-5092-b1fb-2867a0ee6066?directory=e85b16bc-d5a3-51d1-b836-533d360decf1%2FTables%2Fdbo%2Fadmissions%2F_delta_log&recursive=false&resource=filesystem
      method: GET
    response:
      content_length: 80
      body: '{"error":{"code":"PathNotFound","message":"The specified path does not exist."}}'
      headers:
        Content-Length: ["80"]
        Content-Type: [application/json; charset=utf-8]
        Fabrictest-Answered: ["2027-01-02T11:39:05.129651132Z"]
        X-Ms-Error-Code: [PathNotFound]
        X-Ms-Request-Id: [4261f73c-3ad2-4830-8866-7aec70ce46cb]
      code: 404
  - id: 4
    request:
      url: http://localhost:42477/4b927c6e-73de-5092-b1fb-2867a0ee6066?directory=e85b16bc-d5a3-51d1-b836-533d360decf1%2FTables%2Fdbo&recursive=false&resource=filesystem
      method: GET
    response:
      content_length: 37
      body: '{"ContinuationToken":null,"paths":[]}'
      headers:
        Content-Length: ["37"]
        Content-Type: [application/json; charset=utf-8]
        Fabrictest-Answered: ["2027-01-02T11:39:05.129868696Z"]
        X-Ms-Request-Id: [1a410ac8-6efc-462e-b508-09566cf2f3d0]
      code: 200
  - id: 5
    request:
      url: http://localhost:42477/4b927c6e-73de-5092-b1fb-2867a0ee6066?directory=e85b16bc-d5a3-51d1-b836-533d360decf1%2FTables&recursive=false&resource=filesystem
      method: GET
    response:
      content_length: 384
      body: '{"ContinuationToken":null,"paths":[{"name":"e85b16bc-d5a3-51d1-b836-533d360decf1/Tables/dbo","isDirectory":"true","contentLength":"0","creationTime":"134433635451245013","lastModified":"Sat, 02 Jan 2027 11:39:05 GMT","etag":"0x18F6F0DFC92AF73F","owner":"00000000-0000-0000-0000-000000000001","group":"00000000-0000-0000-0000-000000000001","permissions":"rw-r-----","expiryTime":"0"}]}'
      headers:
        Content-Length: ["384"]
        Content-Type: [application/json; charset=utf-8]
        Fabrictest-Answered: ["2027-01-02T11:39:05.13007275Z"]
        X-Ms-Request-Id: [0ac3d9e3-75ca-40d4-bb26-8b3ee83f28e0]
      code: 200
  - id: 6
    request:
      body: 1 rows of Parquet, sha256 77a9b03b0e397a2af29059bed12ac6ae6a292114688793eedfabfcc5b40ea97b
      url: http://localhost:42477/4b927c6e-73de-5092-b1fb-2867a0ee6066/e85b16bc-d5a3-51d1-b836-533d360decf1/Tables/dbo/admissions/part-00000-440b5949-99c3-545b-9987-efb436ac4439.snappy.parquet
      method: PUT
    response:
      headers:
        Content-Length: ["0"]
        Etag: ['"0x18F6F0DFC9A3E6F8"']
        Fabrictest-Answered: ["2027-01-02T11:39:05.13248587Z"]
        Last-Modified: ['Sat, 02 Jan 2027 11:39:05 GMT']
        X-Ms-Request-Id: [a249fb47-ea94-4242-8177-da5f7ce70f2e]
      code: 201
  - id: 7
    request:
      url: http://localhost:42477/4b927c6e-73de-5092-b1fb-2867a0ee6066?directory=e85b16bc-d5a3-51d1-b836-533d360decf1%2FTables%2Fdbo%2Fadmissions&recursive=true&resource=filesystem
      method: GET
    response:
      content_length: 439
      body: '{"ContinuationToken":null,"paths":[{"name":"e85b16bc-d5a3-51d1-b836-533d360decf1/Tables/dbo/admissions/part-00000-440b5949-99c3-545b-9987-efb436ac4439.snappy.parquet","contentLength":"457","creationTime":"134433635451324270","lastModified":"Sat, 02 Jan 2027 11:39:05 GMT","etag":"0x18F6F0DFC9A3E6F8","owner":"00000000-0000-0000-0000-000000000001","group":"00000000-0000-0000-0000-000000000001","permissions":"rw-r-----","expiryTime":"0"}]}'
      headers:
        Content-Length: ["439"]
        Content-Type: [application/json; charset=utf-8]
        Fabrictest-Answered: ["2027-01-02T11:39:05.132963702Z"]
        X-Ms-Request-Id: [ceb22648-6570-4816-a1db-37fbd83486c9]
      code: 200
  - id: 8
    request:
      url: http://localhost:42477/4b927c6e-73de-5092-b1fb-2867a0ee6066?directory=e85b16bc-d5a3-51d1-b836-533d360decf1%2FTables%2Fdbo%2Fadmissions%2F_delta_log&recursive=false&resource=filesystem
      method: GET
    response:
      content_length: 80
      body: '{"error":{"code":"PathNotFound","message":"The specified path does not exist."}}'
      headers:
        Content-Length: ["80"]
        Content-Type: [application/json; charset=utf-8]
        Fabrictest-Answered: ["2027-01-02T11:39:05.133077933Z"]
        X-Ms-Error-Code: [PathNotFound]
        X-Ms-Request-Id: [a886b61b-86f7-4aa0-9ccb-848e93e6e9a1]
      code: 404
  - id: 9
    request:
      body: a commit, sha256 4138bb0b61a212ad3f1e043dea022dd1dbaef2dc828856b2b7333da5f0048734
      headers:
        If-None-Match: ['*']
      url: http://localhost:42477/4b927c6e-73de-5092-b1fb-2867a0ee6066/e85b16bc-d5a3-51d1-b836-533d360decf1/Tables/dbo/admissions/_delta_log/00000000000000000000.json
      method: PUT
    response:
      headers:
        Content-Length: ["0"]
        Etag: ['"0x18F6F0DFC9B34490"']
        Fabrictest-Answered: ["2027-01-02T11:39:05.133493112Z"]
        Last-Modified: ['Sat, 02 Jan 2027 11:39:05 GMT']
        X-Ms-Request-Id: [4d601323-7a17-47f1-86d4-0db51d2d5d4f]
      code: 201
  - id: 10
    request:
      url: http://localhost:42477/4b927c6e-73de-5092-b1fb-2867a0ee6066?directory=e85b16bc-d5a3-51d1-b836-533d360decf1%2FTables%2Fdbo%2Fadmissions%2F_delta_log&recursive=false&resource=filesystem
      method: GET
    response:
      content_length: 414
      body: '{"ContinuationToken":null,"paths":[{"name":"e85b16bc-d5a3-51d1-b836-533d360decf1/Tables/dbo/admissions/_delta_log/00000000000000000000.json","contentLength":"1364","creationTime":"134433635451334340","lastModified":"Sat, 02 Jan 2027 11:39:05 GMT","etag":"0x18F6F0DFC9B34490","owner":"00000000-0000-0000-0000-000000000001","group":"00000000-0000-0000-0000-000000000001","permissions":"rw-r-----","expiryTime":"0"}]}'
      headers:
        Content-Length: ["414"]
        Content-Type: [application/json; charset=utf-8]
        Fabrictest-Answered: ["2027-01-02T11:39:05.133902773Z"]
        X-Ms-Request-Id: [226fb8b2-27db-4a16-8165-fa6d6bdf520c]
      code: 200
  - id: 11
    request:
      headers:
        Range: [own upload]
      url: http://localhost:42477/4b927c6e-73de-5092-b1fb-2867a0ee6066/e85b16bc-d5a3-51d1-b836-533d360decf1/Tables/dbo/admissions/_delta_log/00000000000000000000.json
      method: GET
    response:
      content_length: 1364
      headers:
        Content-Length: ["1364"]
        Content-Range: [bytes 0-1363/1364]
        Content-Type: [application/octet-stream]
        Etag: ['"0x18F6F0DFC9B34490"']
        Fabrictest-Answered: ["2027-01-02T11:39:05.133962492Z"]
        Last-Modified: ['Sat, 02 Jan 2027 11:39:05 GMT']
        X-Ms-Request-Id: [3ea2c397-fec4-47e2-91f4-7f2900f640c7]
        X-Ms-Resource-Type: [file]
      code: 206
  - id: 12
    request:
      headers:
        Range: [own upload]
      url: http://localhost:42477/4b927c6e-73de-5092-b1fb-2867a0ee6066/e85b16bc-d5a3-51d1-b836-533d360decf1/Tables/dbo/admissions/part-00000-440b5949-99c3-545b-9987-efb436ac4439.snappy.parquet
      method: GET
    response:
      content_length: 457
      headers:
        Content-Length: ["457"]
        Content-Range: [bytes 0-456/457]
        Content-Type: [application/octet-stream]
        Etag: ['"0x18F6F0DFC9A3E6F8"']
        Fabrictest-Answered: ["2027-01-02T11:39:05.134349559Z"]
        Last-Modified: ['Sat, 02 Jan 2027 11:39:05 GMT']
        X-Ms-Request-Id: [f9d556c8-3c5d-4723-90f2-e14a66effdf2]
        X-Ms-Resource-Type: [file]
      code: 206
  - id: 13
    request:
      body: 2 rows of Parquet, sha256 7b16860d6dbcb3bb3f73a9c4359005a346dc317f038a638e994167c776fa416e
      url: http://localhost:42477/4b927c6e-73de-5092-b1fb-2867a0ee6066/e85b16bc-d5a3-51d1-b836-533d360decf1/Tables/dbo/admissions/part-00000-330c6d92-b02b-5d05-8ed5-325e16ab2618.snappy.parquet
      method: PUT
    response:
      headers:
        Content-Length: ["0"]
        Etag: ['"0x18F6F0DFC9C8A538"']
        Fabrictest-Answered: ["2027-01-02T11:39:05.134894121Z"]
        Last-Modified: ['Sat, 02 Jan 2027 11:39:05 GMT']
        X-Ms-Request-Id: [7f52d65c-73b8-4c33-96d0-3e3bcd1f731e]
      code: 201
  - id: 14
    request:
      headers:
        Range: [own upload]
      url: http://localhost:42477/4b927c6e-73de-5092-b1fb-2867a0ee6066/e85b16bc-d5a3-51d1-b836-533d360decf1/Tables/dbo/admissions/_delta_log/00000000000000000000.json
      method: GET
    response:
      content_length: 1364
      headers:
        Content-Length: ["1364"]
        Content-Range: [bytes 0-1363/1364]
        Content-Type: [application/octet-stream]
        Etag: ['"0x18F6F0DFC9B34490"']
        Fabrictest-Answered: ["2027-01-02T11:39:05.135126608Z"]
        Last-Modified: ['Sat, 02 Jan 2027 11:39:05 GMT']
        X-Ms-Request-Id: [c7d6e45e-5937-4f29-9014-19482c6363ec]
        X-Ms-Resource-Type: [file]
      code: 206
  - id: 15
    request:
      body: a commit, sha256 254db31b3fe13623c89413c6e9523d94947c99a89a7823fbbc7f3aeb98579f69
      headers:
        If-None-Match: ['*']
      url: http://localhost:42477/4b927c6e-73de-5092-b1fb-2867a0ee6066/e85b16bc-d5a3-51d1-b836-533d360decf1/Tables/dbo/admissions/_delta_log/00000000000000000001.json
      method: PUT
    response:
      headers:
        Content-Length: ["0"]
        Etag: ['"0x18F6F0DFC9D52C40"']
        Fabrictest-Answered: ["2027-01-02T11:39:05.135802146Z"]
        Last-Modified: ['Sat, 02 Jan 2027 11:39:05 GMT']
        X-Ms-Request-Id: [3efe7059-e312-4a32-a32a-d669caae49af]
      code: 201
  - id: 16
    request:
      headers:
        Range: [own upload]
      url: http://localhost:42477/4b927c6e-73de-5092-b1fb-2867a0ee6066/e85b16bc-d5a3-51d1-b836-533d360decf1/Tables/dbo/admissions/_delta_log/00000000000000000000.json
      method: GET
    response:
      content_length: 1364
      headers:
        Content-Length: ["1364"]
        Content-Range: [bytes 0-1363/1364]
        Content-Type: [application/octet-stream]
        Etag: ['"0x18F6F0DFC9B34490"']
        Fabrictest-Answered: ["2027-01-02T11:39:05.136269043Z"]
        Last-Modified: ['Sat, 02 Jan 2027 11:39:05 GMT']
        X-Ms-Request-Id: [f849704a-7e6d-489c-bf17-47f0448d4671]
        X-Ms-Resource-Type: [file]
      code: 206
