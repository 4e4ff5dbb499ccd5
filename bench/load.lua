-- For wrk: posts the lines of a file in turn, with "@N@" replaced by a number that never repeats.
local requests, sent = {}, 0
local run = os.time()

function init(args)
  wrk.method = "POST"
  wrk.headers["Content-Type"] = "application/json"
  wrk.headers["Authorization"] = "Bearer " .. args[2]
  for body in io.lines(args[1]) do
    requests[#requests + 1] = body:find("@N@", 1, true) and { body } or wrk.format(nil, nil, nil, body)
  end
end

function request()
  sent = sent + 1
  local next = requests[sent % #requests + 1]
  if type(next) == "string" then return next end
  return wrk.format(nil, nil, nil, (next[1]:gsub("@N@", run .. "_" .. sent)))
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format('{"per_s": %f, "failed": %d, "p50_ms": %f, "p99_ms": %f}\n',
    (summary.requests - errors.status) / summary.duration * 1e6,
    errors.status + errors.connect + errors.read + errors.write + errors.timeout,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000))
end
