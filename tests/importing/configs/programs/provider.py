def call_api(prompt, options, context):
    return {"output": f"{prompt} is {options['config']['status']}, and next is {context['vars']['order'] + 1}"}
