# A plan, a review or a deploy as GitHub annotations. Takes plimsoll's exit $code, its $log, and the $folder that it ran in.

def data: gsub("%"; "%25") | gsub("\r"; "%0D") | gsub("\n"; "%0A");
def property: data | gsub(":"; "%3A") | gsub(","; "%2C");
def place: if . then "file=\($folder + (.file | ltrimstr("./")) | property),line=\(.line),col=\(.column)," else "" end;
def annotate($level; $title; $location; $message):
  "::\($level) \($location | place)title=\($title | property)::\($message | data)";

(if $code == 0 then "warning" else "error" end) as $level
| if . == {} then
    annotate("error"; "plimsoll has no answer"; null; $log | sub("(?s)^.*\nerror: "; "error: ") | rtrimstr("\n"))
  else
    (.outcome as $outcome | select($code != 0) | .reasons[]? | annotate("error"; "Deploy: \($outcome)"; null; .)),
    (
      if .outcome then .plan // empty else . end
      | (.rejections[] | annotate($level; "Rejected"; .location; .message)),
        (
          .workloads[] | "\(.kind)/\(.name): \(.verdict)" as $title | .problems[]
          | annotate($level; $title; first(.obstacles[].location | values) // null; [.message, .obstacles[].message] | join("\n"))
        ),
        (.outages[]? | select(.duration == "lasting" and (.allowed | not)) | annotate($level; "Outage"; .location; .message)),
        (.deletions[]? | select(.allowed | not) | annotate($level; "Deleted"; null; "\(.kind)/\(.name)")),
        (.out_of_scope[] | annotate($level; "Outside --only"; null; "\(.kind)/\(.name)")),
        (.warnings[] | select(.introduced or (has("app") | not)) | annotate("warning"; .id; .location; .message))
    )
  end
