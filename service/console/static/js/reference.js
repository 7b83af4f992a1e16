import "./theme.js";

// Without `validatorUrl: null`, Swagger UI may send the API's address to an online validator.
SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#reference",
  validatorUrl: null,
  deepLinking: true,
  defaultModelsExpandDepth: 0,
});
