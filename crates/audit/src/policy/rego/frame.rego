package plimsoll

import future.keywords.contains
import future.keywords.if
import future.keywords.in

violation contains {"msg": input.parameters.message} if {
	offends
	not exempt
}

exempt if input.review.userInfo.username in input.parameters.exemptUsers

exempt if {
	some group in input.review.userInfo.groups
	group in input.parameters.exemptGroups
}

exempt if input.review.namespace in input.parameters.exemptNamespaces

exempt if input.review.object.metadata.name in input.parameters.exemptNames

exempt if input.review.operation == "DELETE"

exempt if {
	input.review.operation == "UPDATE"
	field := input.parameters.field
	object.get(input.review.object, field, []) == object.get(input.review.oldObject, field, [])
}
